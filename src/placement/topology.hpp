// Lines up cores so that neighbours in the machine are neighbours in the list, and cuts such lines.
#pragma once

#include <array>
#include <vector>

#include "model/machine.hpp"

namespace gpuseat {

struct Core {
  CpuSet cpus;  ///< its threads within the pool
  /// The package, NUMA node and L3 that hold it, largest first, each named by its lowest CPU.
  std::array<int, 3> domains;
  int package = -1;
};

std::vector<Core> sort_cores(const Machine& machine, const CpuSet& pool);
/// How large a part of the machine ends between two cores: 0 if none.
int boundary_between(const Core& left, const Core& right);

/// Sizes of `parts` consecutive runs that cover a line and differ by at most one. The longer runs
/// go where that puts a cut on a boundary; `boundaries[i]` is the strength of the one before item
/// i.
std::vector<std::size_t> cut_evenly(const std::vector<int>& boundaries, std::size_t parts);

}  // namespace gpuseat
