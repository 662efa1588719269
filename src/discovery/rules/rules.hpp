// Doctor's rules. Each looks at one vendor and adds what it finds.
#pragma once

#include <algorithm>

#include "launcher/scheduler.hpp"
#include "vendor/rules/diagnostics.hpp"

namespace gpuseat {

// kernel.cpp
void find_lost_gpus(const Subject& subject, Findings& findings);
void find_missing_driver(const Subject& subject, Findings& findings);
void find_unusable_gpus(const Subject& subject, Findings& findings);
// module.cpp
/// Why no driver has taken the card, the likeliest first. Never empty.
std::vector<Cause> causes_of_no_module(const Subject& subject, const Device& gpu);

// health.cpp
void find_unsound_cards(const Subject& subject, Findings& findings);
void find_translating_iommu(const Subject& subject, Findings& findings);

// device_files.cpp
void find_missing_files(const Subject& subject, Findings& findings);
void find_denied_files(const Subject& subject, Findings& findings);
void find_cgroup_limits(const Subject& subject, Findings& findings);
// libraries.cpp
void find_missing_library(const Subject& subject, Findings& findings);
/// `unknown` says what that leaves open.
Finding silent_management(const Subject& subject, std::string_view unknown);
void find_undescribed_gpus(const Subject& subject, Findings& findings);
void find_silent_management(const Subject& subject, Findings& findings);
// links.cpp
void find_links_down(const Subject& subject, Findings& findings);
void find_narrow_links(const Subject& subject, Findings& findings);
void find_nics_down(const Subject& subject, Findings& findings);

// masks.cpp
void find_selector_fault(const Subject& subject, Findings& findings);
void find_mask_faults(const Subject& subject, Findings& findings);
// runtime.cpp
void find_dead_runtime(const Subject& subject, Findings& findings);
void find_late_runtime(const Subject& subject, Findings& findings);
void find_misprediction(const Subject& subject, Findings& findings);
void find_doubt(const Subject& subject, Findings& findings);
void find_order_mismatch(const Subject& subject, Findings& findings);
/// For a failure that no other rule explained.
Finding unexplained_failure(const Subject& subject);

// users.cpp
std::vector<GpuUse> visible_uses(const Subject& subject);
void find_busy_gpus(const Subject& subject, Findings& findings);

// surroundings.cpp
/// How to start this kind of container with the vendor's GPUs.
std::string container_fix(const Subject& subject);
/// How to get a GPU from Slurm.
std::string request_gpu_fix(const Subject& subject);
/// For a node that shows neither a GPU nor a driver.
Finding nothing_here(const Subject& subject);

}  // namespace gpuseat
