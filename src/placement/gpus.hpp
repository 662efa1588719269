#pragma once

#include <optional>
#include <vector>

#include <gpuseat/options.hpp>

#include "model/machine.hpp"

namespace gpuseat {

/// Positions in a grant.
using GpuShare = std::vector<std::size_t>;

/// Which of the granted GPUs each rank gets. `each` is at most the grant's size.
std::vector<GpuShare> share_gpus(const Machine& machine, const std::vector<Device>& grant,
                                 std::size_t ranks, Policy policy, std::optional<std::size_t> each);

/// How many bridges two PCI devices have in common, the host bridge included.
int common_bridges(std::string_view left, std::string_view right);

}  // namespace gpuseat
