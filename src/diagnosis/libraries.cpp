// Rules for the library that was really loaded.
#include "diagnosis/rules.hpp"

namespace gpuseat {
namespace {

constexpr unsigned cuda_stub = 34;
constexpr unsigned cuda_mismatch = 803;
constexpr unsigned cuda_compat_unsupported = 804;

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/')); }

/// How to stop the loader from finding `library` first.
std::string unshadow(const Environment& environment, std::string_view library) {
  const auto folder = folder_of(library);
  std::vector<std::string_view> kept;
  std::string_view culprit;
  for (const auto entry : split(environment.get("LD_LIBRARY_PATH"), ':')) {
    if (entry.substr(0, entry.find_last_not_of('/') + 1) == folder) {
      culprit = entry;
    } else {
      kept.push_back(entry);
    }
  }
  if (culprit.empty()) {
    return fmt::format("Take {} out of /etc/ld.so.conf.d, or remove {}; then: sudo ldconfig",
                       folder, library);
  }
  return fmt::format("Take {} off the library path: {}", culprit,
                     kept.empty() ? "unset LD_LIBRARY_PATH"
                                  : "export LD_LIBRARY_PATH=" + shell_word(join(kept, ":")));
}

std::vector<int> version_numbers(std::string_view version) {
  std::vector<int> numbers;
  for (const auto part : split(version, '.')) numbers.push_back(parse_number(part).value_or(0));
  return numbers;
}

}  // namespace

void find_missing_library(const Subject& subject, Findings& findings) {
  const auto& answer = subject.view.answer;
  if (!answer || answer->outcome != Answer::Outcome::no_library || !subject.driver.loaded) return;
  std::string fix =
      std::array{
          "Install the driver's own libraries, of the kernel driver's version (Debian: libcuda1; "
          "Ubuntu: libnvidia-compute-NNN).",
          "Install ROCm's HIP runtime, or put it on the path: module load rocm",
          "Install Level Zero and Intel's compute runtime (Debian: libze1 libze-intel-gpu1)."}
          .at(static_cast<std::size_t>(subject.vendor));
  if (subject.vendor == Vendor::nvidia && !subject.site.container.empty())
    fix = container_fix(subject);
  if (subject.vendor == Vendor::nvidia && subject.site.wsl)
    fix = "export LD_LIBRARY_PATH=/usr/lib/wsl/lib:$LD_LIBRARY_PATH";
  findings.push_back({"library-missing", Severity::warning,
                      fmt::format("The kernel driver is there, but the {} library can't be loaded.",
                                  subject.runtime()),
                      fix, answer->detail});
}

void find_stub_library(const Subject& subject, Findings& findings) {
  const auto& answer = subject.view.answer;
  if (subject.vendor != Vendor::nvidia || !answer || answer->code != cuda_stub) return;
  findings.push_back({"stub-library", Severity::error,
                      fmt::format("{} was loaded: the toolkit's stub, which is for linking only.",
                                  answer->library),
                      unshadow(subject.environment, answer->library), "cuInit returned 34"});
}

void find_driver_mismatch(const Subject& subject, Findings& findings) {
  if (subject.vendor != Vendor::nvidia) return;
  const auto& answer = subject.view.answer;
  const unsigned code = subject.native_code();
  const bool by_cuda = answer && (code == cuda_mismatch || code == cuda_compat_unsupported);
  if (!by_cuda && subject.driver.management != Management::mismatch) return;

  const std::string& library = by_cuda ? answer->library : subject.driver.management_library;
  const std::string version = by_cuda ? answer->library_version : version_in_name(library);
  const std::string& kernel = subject.driver.version;
  const bool compat = code == cuda_compat_unsupported || contains(folder_of(library), "compat");
  const bool older = !version.empty() && version_numbers(version) < version_numbers(kernel);
  const auto known = [](const std::string& text) {
    return text.empty() ? "of unknown version" : text;
  };
  std::string cause = "the driver was upgraded without a reboot";
  if (compat || older)
    cause = fmt::format("{} library shadows the driver's own", compat ? "a compat" : "an old");
  if (code == cuda_compat_unsupported) cause += ", and this GPU does not support it";
  findings.push_back(
      {"driver-mismatch",
       subject.view.status == Status::ok && answer ? Severity::warning : Severity::error,
       fmt::format(
           "The kernel driver is {} (/proc/driver/nvidia/version), but the library is {} ({}): {}.",
           known(kernel), known(version), library, cause),
       compat || older ? unshadow(subject.environment, library)
                       : "Reboot, so that the new kernel driver loads: sudo reboot",
       by_cuda ? fmt::format("cuInit returned {}", code) : "NVML reported a version mismatch"});
}

void find_silent_management(const Subject& subject, Findings& findings) {
  const Management state = subject.driver.management;
  if (subject.view.visible.empty() || (state != Management::hung && state != Management::failed))
    return;
  findings.push_back(
      {"management-failed", state == Management::hung ? Severity::warning : Severity::note,
       fmt::format("{} {}, so serial numbers are unknown.",
                   subject.vendor == Vendor::nvidia ? "NVML" : "Sysman",
                   state == Management::hung ? "did not start in time" : "failed to start"),
       fmt::format(
           "See whether {} works. A node without persistence mode may need a longer --deadline.",
           smi_of(subject.vendor))});
}

}  // namespace gpuseat
