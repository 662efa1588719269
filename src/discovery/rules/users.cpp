// Rules for the other users of a GPU.
#include <algorithm>

#include "discovery/rules/rules.hpp"

namespace gpuseat {

std::vector<GpuUse> visible_uses(const RuleContext& context) {
  std::vector<GpuUse> uses = context.scan.uses;
  std::erase_if(uses, [&](const GpuUse& use) {
    return use.gpu.vendor != context.vendor || !use.gpu.ordinal;
  });
  return uses;
}

void find_busy_gpus(const RuleContext& context, Findings& findings) {
  const auto uses = visible_uses(context);
  const auto is_full = [](const GpuUse& use) {
    return use.free_bytes && *use.free_bytes < use.gpu.memory_bytes.value_or(0) / 10;
  };
  const bool all_full = std::ranges::all_of(uses, is_full);
  for (const GpuUse& use : uses) {
    if (!is_full(use)) continue;
    // A program takes device 0 unless it is told otherwise.
    findings.push_back({"gpu-busy"_code, use.gpu.ordinal == 0 ? Severity::warning : Severity::note,
                        fmt::format("{} has only {} of {} GiB free. It is in use by {}.",
                                    describe(use.gpu), gib_text(use.free_bytes.value_or(0)),
                                    gib_text(use.gpu.memory_bytes.value_or(0)),
                                    use.users.empty() ? "a process that can't be seen from here"
                                                      : join(use.users, ", ", user_text)),
                        all_full ? "Ask its user, or wait for it: gpuseat lease PROGRAM"
                                 : "Take a free GPU: gpuseat lease PROGRAM"});
  }
}

}  // namespace gpuseat
