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
/// Rising numbers as "0-2,5".
std::string ranges_text(const std::vector<int>& numbers);

}  // namespace gpuseat
