#pragma once

#include <optional>
#include <vector>

#include <gpuseat/options.hpp>

#include "model/machine.hpp"
#include "placement/grouping.hpp"

namespace gpuseat {

LinkScores link_scores(const Machine& machine, const std::vector<Device>& gpus);

/// Which of the granted GPUs each rank gets. `each` is at most the grant's size.
std::vector<GpuShare> share_gpus(const Machine& machine, const std::vector<Device>& grant,
                                 std::size_t ranks, Policy policy, std::optional<std::size_t> each);

}  // namespace gpuseat
