#include "discovery/rules/count.hpp"

#include "discovery/rules/diagnosis.hpp"
#include "discovery/rules/visibility.hpp"

namespace gpuseat {
namespace {

void check_version(Count& count, const View& view, int wanted) {
  const auto compatible_from = traits_of(view.vendor).minor_versions_compatible_from;
  if (count.runtime != runtime_of(view.vendor) || !compatible_from) {
    throw usage_error(fmt::format("{} has no runtime version to check.", title_of(count.runtime)),
                      "Leave the runtime version out.");
  }
  if (!view.answer || !view.answer->api_version || *view.answer->api_version >= wanted) return;
  const int offered = *view.answer->api_version;
  const bool starts = offered / 1000 == wanted / 1000 && offered >= *compatible_from;
  const char* runtime = title_of(count.runtime);
  count.findings.insert(
      count.findings.begin(),
      {"driver-too-old"_code, starts ? Severity::warning : Severity::error,
       fmt::format(
           "The program needs {0} {1}, but this node's driver offers {0} {2}{3}.", runtime,
           release_text(wanted), release_text(offered),
           starts ? ". The program will start, but newer calls and JIT compilation may fail" : ""),
       fmt::format("Update the driver, or build the program with {} {}.", runtime,
                   release_text(offered)),
       view.answer->library});
}

}  // namespace

Count count_usable(const Scan& scan, bool sycl) {
  Count count{sycl ? Runtime::sycl : runtime_of(scan.vendor),
              sycl ? predict_sycl(scan) : count_of(scan.view()),
              {}};
  if (count.tally.status == Status::ok) {
    count.findings = seat_warnings(scan);
    if (sycl)
      std::erase_if(count.findings,
                    [](const Finding& each) { return each.code == "vendor-chosen"_code; });
    return count;
  }
  Finding cause = count.tally.problem ? *count.tally.problem : first_cause(scan);
  cause.severity = count.tally.status == Status::broken ? Severity::error : Severity::warning;
  count.findings.push_back(std::move(cause));
  return count;
}

Count count_present(const Scan& scan) {
  const std::size_t gpus = scan.view().gpus.size();
  if (gpus == 0) return count_usable(scan, false);
  return {runtime_of(scan.vendor), {Status::ok, gpus, scan.view().source(), true}, {}};
}

int parse_runtime_version(std::string_view text) {
  const auto parts = split(trim(text), '.');
  const int major = parts.empty() ? 0 : parse_number(parts[0]).value_or(0);
  const int minor = parts.size() < 2 ? 0 : parse_number(parts[1]).value_or(-1);
  if (major < 1 || major > 999 || minor < 0 || minor > 99) {
    throw usage_error(fmt::format("{} is not a runtime version.", excerpt(text)),
                      "Write it as MAJOR.MINOR, such as 13.0.");
  }
  return major * 1000 + minor * 10;
}

void require(Count& count, const Scan& scan, int wanted, std::optional<int> version) {
  if (wanted < 0)
    throw usage_error(fmt::format("A program can't require {} GPUs.", wanted),
                      "Require 0 or more.");
  const auto needed = static_cast<std::size_t>(wanted);
  if (count.tally.count == 0) {
    if (needed > 0) count.findings.front().severity = Severity::error;
    return;
  }
  if (version) check_version(count, scan.view(), *version);
  if (count.tally.count >= needed) return;
  const bool hidden = scan.view().gpus.size() >= needed;
  count.findings.insert(
      count.findings.begin(),
      {"too-few-gpus"_code, Severity::error,
       fmt::format("{} GPUs are required, but {} shows {}.", needed, title_of(count.runtime),
                   count.tally.count),
       hidden ? "See what hides the other GPUs: gpuseat list" : "Run on a node with more GPUs."});
}

}  // namespace gpuseat
