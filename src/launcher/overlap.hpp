// Ranks whose lists of GPUs are neither the same nor apart.
#pragma once

#include <cstddef>
#include <vector>

namespace gpuseat {

/// For each rank, the numbers of its GPUs. No list is empty.
using GpuLists = std::vector<std::vector<std::size_t>>;

bool overlap_in_part(const GpuLists& lists);
/// Leaves each rank one of its GPUs, with as few ranks as can be on the fullest.
GpuLists one_each(const GpuLists& lists);
/// The same, and then each idle GPU goes to a rank that lists it and shares none.
GpuLists distribute_gpus(const GpuLists& lists);

}  // namespace gpuseat
