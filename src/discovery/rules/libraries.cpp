// Rules for the library that was really loaded.
#include "discovery/rules/rules.hpp"

namespace gpuseat {

void find_missing_library(const Subject& subject, Findings& findings) {
  const auto& answer = subject.view.answer;
  if (!answer || answer->outcome != Answer::Outcome::no_library || !subject.driver.loaded) return;
  std::string fix = subject.traits.install_library;
  if (subject.traits.library_comes_with_driver) {
    if (!subject.surroundings.container.empty()) fix = container_fix(subject);
    if (subject.surroundings.wsl) fix = "export LD_LIBRARY_PATH=/usr/lib/wsl/lib:$LD_LIBRARY_PATH";
  }
  const std::string& matching = subject.driver.evidence.matching_library;
  if (contains(answer->detail, "file too short")) {
    fix = fmt::format(
        "That file is empty, as in an image that was built with a GPU passed in. Delete the empty "
        "libraries beside it (find -size 0), and run ldconfig.{}",
        matching.empty() ? "" : fmt::format(" The right one is {}.", escaped(matching)));
  } else if (!matching.empty()) {
    const std::string folder = matching.substr(0, matching.rfind('/'));
    fix = fmt::format(
        "It is here, but the loader does not find it: export "
        "LD_LIBRARY_PATH={0}:$LD_LIBRARY_PATH\nIf that folder lacks the link that ends in .so.1: "
        "ldconfig {0}",
        shell_word(folder));
  }
  findings.push_back({"library-missing"_code, Severity::warning,
                      fmt::format("The kernel driver is there, but the {} library can't be loaded.",
                                  subject.runtime()),
                      fix, answer->detail});
}

Finding silent_management(const Subject& subject, std::string_view unknown) {
  const Management state = subject.driver.management;
  const char* fault = state == Management::absent ? "can't be loaded" : "failed to start";
  return {"management-failed"_code, state == Management::hung ? Severity::warning : Severity::note,
          fmt::format("{} {}, so {}.", subject.traits.management_title,
                      state == Management::hung ? "did not answer within the deadline" : fault,
                      unknown),
          fmt::format("See whether {} works. A node without persistence mode may need longer: {}",
                      subject.traits.smi, spell(subject.survey.language, "--deadline", "60"))};
}

void find_undescribed_gpus(const Subject& subject, Findings& findings) {
  if (!subject.driver.undescribed || subject.driver.management == Management::mismatch) return;
  // The runtime's own answer makes up for it, except for slices.
  if (subject.view.answer && subject.view.doubt != Doubt::undescribed) return;
  Finding& finding = findings.emplace_back(
      silent_management(subject, "the GPUs' UUIDs and MIG slices are unknown"));
  finding.severity = subject.gravity();
}

void find_silent_management(const Subject& subject, Findings& findings) {
  const Management state = subject.driver.management;
  if (!subject.view.visible.empty() && !subject.driver.undescribed &&
      (state == Management::hung || state == Management::failed))
    findings.push_back(silent_management(subject, "serial numbers are unknown"));
}

}  // namespace gpuseat
