// These functions divide GPUs among ranks whose lists of usable GPUs partly overlap.
#pragma once

#include <cstddef>
#include <vector>

namespace gpuseat {

/// GpuLists holds one list of GPU numbers for each rank. No list is empty.
using GpuLists = std::vector<std::vector<std::size_t>>;

/// Returns whether two ranks have different sets of GPUs that still have a GPU in common.
bool overlap_in_part(const GpuLists& lists);
/// Chooses one GPU from each rank's list, so that the busiest GPU has as few ranks as possible.
GpuLists one_each(const GpuLists& lists);
/// Chooses one GPU for each rank as one_each() does. Each GPU that is left idle is then added to a
/// rank that lists it and does not share its GPU with another rank.
GpuLists distribute_gpus(const GpuLists& lists);

}  // namespace gpuseat
