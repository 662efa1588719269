#pragma once

#include "model/machine.hpp"
#include "placement/grouping.hpp"

namespace gpuseat {

/// Returns a matrix that rates how well each pair of `gpus` is connected.
LinkScores link_scores(const Machine& machine, const std::vector<Device>& gpus);

/// Divides the GPUs in `grant` among `ranks` ranks, and returns each rank's positions in `grant`.
/// `each`, if set, is the number of GPUs per rank, and must not exceed `grant.size()`.
std::vector<GpuShare> share_gpus(const Machine& machine, const std::vector<Device>& grant,
                                 std::size_t ranks, Policy policy, std::optional<std::size_t> each);

}  // namespace gpuseat
