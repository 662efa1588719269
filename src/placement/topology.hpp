// These functions sort cores by the machine's topology, and split sorted lists into even ranges.
#pragma once

#include "model/machine.hpp"

namespace gpuseat {

struct Core {
  CpuSet cpus;  ///< `cpus` holds those of the core's hardware threads that may be given to ranks.
  /// `domains` identifies the socket, NUMA node and L3 cache that contain the core. They are sorted
  /// from largest to smallest, and each is identified by its lowest usable CPU.
  std::array<int, 3> domains;
  /// `package` identifies the core's socket by the socket's lowest usable CPU.
  int package = -1;
};

/// Returns the cores that have a CPU in `pool`, sorted so that cores that share a socket, NUMA node
/// or L3 cache are adjacent.
std::vector<Core> sort_cores(const Machine& machine, const CpuSet& pool);
/// Returns the level of the topology boundary between two cores. It is 0 if they share their
/// socket, NUMA node and L3 cache, and rises to 3 if they differ in the largest of those.
int boundary_between(const Core& left, const Core& right);

/// Splits a list of `boundaries.size()` items into `parts` consecutive ranges, and returns their
/// sizes, which differ by at most one. `boundaries[i]` rates a cut just before item i. The longer
/// ranges are placed so that the cuts fall where that rating is higher.
std::vector<std::size_t> cut_evenly(const std::vector<int>& boundaries, std::size_t parts);

}  // namespace gpuseat
