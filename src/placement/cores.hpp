#pragma once

#include "placement/topology.hpp"

namespace gpuseat {

/// CoreShares is the result of dividing CPU cores among the ranks of a node.
struct CoreShares {
  std::vector<CpuSet> cpus;  ///< `cpus[r]` holds the CPUs of rank r.
  /// `kind` is `near` if ranks got only cores local to their GPUs, or `all` if they got every core.
  Cores kind = Cores::near;
  /// `unused` is the number of cores that no rank got.
  int unused = 0;
  bool shared = false;  ///< `shared` is true if some core belongs to more than one rank.
};

/// Divides `cores`, which must be in the order of sort_cores(), so that every rank gets at least
/// one. `near[r]` holds the CPUs that are local to rank r's GPUs. `mode` is the value of --cores.
CoreShares share_cores(const std::vector<Core>& cores, const std::vector<CpuSet>& near, Cores mode);

}  // namespace gpuseat
