// These functions parse and format sets of CPUs in the notations of the kernel and of launchers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <gpuseat/cpu_set.hpp>

namespace gpuseat {

/// Parses a list such as "0-7,64-71". Returns an empty set for blank text, and nullopt on error.
std::optional<CpuSet> parse_cpu_list(std::string_view list);
/// Parses a hexadecimal mask of any width, such as "0x00ff". Returns nullopt on error.
std::optional<CpuSet> parse_cpu_mask(std::string_view hex);
/// Parses a list whose items may be ranges or hexadecimal masks, such as "0-7,0xff00". Returns
/// nullopt on error. One mask written as 32-bit words ("0x000000ff,0x00000000") is an error too,
/// because it would be misread as a list of separate masks.
std::optional<CpuSet> parse_cpu_list_or_masks(std::string_view text);
/// Formats `cpus` as a hexadecimal mask such as "0xff", which Slurm and taskset accept.
std::string mask_text(const CpuSet& cpus);
/// Returns the CPUs that are in `cpus` and not in `unwanted`.
CpuSet without(const CpuSet& cpus, const CpuSet& unwanted);
/// Formats ascending numbers as a list of ranges, such as "0-2,5".
std::string ranges_text(const std::vector<int>& numbers);

}  // namespace gpuseat
