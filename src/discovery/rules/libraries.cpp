// Rules for the library that was really loaded.
#include "discovery/rules/rules.hpp"

namespace gpuseat {

void find_missing_library(const RuleContext& context, Findings& findings) {
  const auto& answer = context.view.answer;
  if (!answer || answer->outcome != Answer::Outcome::no_library || !context.driver.loaded) return;
  std::string fix = context.traits.install_library;
  if (context.traits.library_comes_with_driver) {
    if (!context.system_info.container.empty()) fix = container_fix(context);
    if (context.system_info.wsl) fix = "export LD_LIBRARY_PATH=/usr/lib/wsl/lib:$LD_LIBRARY_PATH";
  }
  const std::string& matching = context.driver.evidence.matching_library;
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
                                  context.runtime()),
                      fix, answer->detail});
}

Finding silent_management(const RuleContext& context, std::string_view unknown) {
  const Management state = context.driver.management;
  const char* fault = state == Management::absent ? "can't be loaded" : "failed to start";
  return {"management-failed"_code, state == Management::hung ? Severity::warning : Severity::note,
          fmt::format("{} {}, so {}.", context.traits.management_title,
                      state == Management::hung ? "did not answer within the deadline" : fault,
                      unknown),
          fmt::format("See whether {} works. A node without persistence mode may need longer: {}",
                      context.traits.smi, spell(context.scan.language, "--deadline", "60"))};
}

void find_undescribed_gpus(const RuleContext& context, Findings& findings) {
  if (!context.driver.undescribed || context.driver.management == Management::mismatch) return;
  // The runtime's own answer makes up for it, except for slices.
  if (context.view.answer && context.view.uncertainty != Uncertainty::undescribed) return;
  Finding& finding = findings.emplace_back(
      silent_management(context, "the GPUs' UUIDs and MIG slices are unknown"));
  finding.severity = context.severity();
}

void find_silent_management(const RuleContext& context, Findings& findings) {
  const Management state = context.driver.management;
  if (!context.view.visible.empty() && !context.driver.undescribed &&
      (state == Management::hung || state == Management::failed))
    findings.push_back(silent_management(context, "serial numbers are unknown"));
}

}  // namespace gpuseat
