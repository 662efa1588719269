// The ways in which the kernel and launchers spell sets of CPUs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <gpuseat/cpu_set.hpp>

namespace gpuseat {

/// "0-7,64-71"; blank text is the empty set.
std::optional<CpuSet> parse_cpu_list(std::string_view list);
/// "0x00ff", of any length.
std::optional<CpuSet> parse_cpu_mask(std::string_view hex);
/// As users write them: "0-7,0xff00". Not a mask in words of 32 bits, which reads like such a list.
std::optional<CpuSet> parse_cpu_list_or_masks(std::string_view text);
/// As Slurm and taskset read it.
std::string mask_text(const CpuSet& cpus);
CpuSet without(const CpuSet& cpus, const CpuSet& unwanted);
/// Rising numbers as "0-2,5".
std::string ranges_text(const std::vector<int>& numbers);

}  // namespace gpuseat
