// Doctor's rules. Each looks at one vendor and adds what it finds.
#pragma once

#include <algorithm>

#include "launcher/scheduler.hpp"
#include "vendor/rules/diagnostics.hpp"

namespace gpuseat {

// kernel.cpp
void find_lost_gpus(const RuleContext& context, Findings& findings);
void find_missing_driver(const RuleContext& context, Findings& findings);
void find_unusable_gpus(const RuleContext& context, Findings& findings);
// module.cpp
/// Why no driver has taken the card, the likeliest first. Never empty.
std::vector<Cause> causes_of_no_module(const RuleContext& context, const Device& gpu);

// health.cpp
void find_faulty_cards(const RuleContext& context, Findings& findings);
void find_translating_iommu(const RuleContext& context, Findings& findings);

// device_files.cpp
void find_missing_files(const RuleContext& context, Findings& findings);
void find_denied_files(const RuleContext& context, Findings& findings);
void find_cgroup_limits(const RuleContext& context, Findings& findings);
// libraries.cpp
void find_missing_library(const RuleContext& context, Findings& findings);
/// `unknown` says what that leaves open.
Finding silent_management(const RuleContext& context, std::string_view unknown);
void find_undescribed_gpus(const RuleContext& context, Findings& findings);
void find_silent_management(const RuleContext& context, Findings& findings);
// links.cpp
void find_links_down(const RuleContext& context, Findings& findings);
void find_narrow_links(const RuleContext& context, Findings& findings);
void find_nics_down(const RuleContext& context, Findings& findings);

// masks.cpp
void find_selector_fault(const RuleContext& context, Findings& findings);
void find_mask_faults(const RuleContext& context, Findings& findings);
// runtime.cpp
void find_dead_runtime(const RuleContext& context, Findings& findings);
void find_late_runtime(const RuleContext& context, Findings& findings);
void find_misprediction(const RuleContext& context, Findings& findings);
void find_uncertainty(const RuleContext& context, Findings& findings);
void find_order_mismatch(const RuleContext& context, Findings& findings);
/// For a failure that no other rule explained.
Finding unexplained_failure(const RuleContext& context);

// users.cpp
std::vector<GpuUse> visible_uses(const RuleContext& context);
void find_busy_gpus(const RuleContext& context, Findings& findings);

// surroundings.cpp
/// How to start this kind of container with the vendor's GPUs.
std::string container_fix(const RuleContext& context);
/// How to get a GPU from Slurm.
std::string request_gpu_fix(const RuleContext& context);
/// For a node that shows neither a GPU nor a driver.
Finding no_gpu_or_driver(const RuleContext& context);

}  // namespace gpuseat
