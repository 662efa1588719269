#pragma once

#include <vector>

#include <gpuseat/options.hpp>

#include "placement/topology.hpp"

namespace gpuseat {

struct CoreShares {
  std::vector<CpuSet> cpus;  ///< by rank; none is empty
  Cores kind = Cores::near;
  int unused = 0;
  bool shared = false;  ///< some core has two ranks
};

/// Divides lined-up cores among ranks, given the CPUs near each rank's GPUs.
CoreShares share_cores(const std::vector<Core>& cores, const std::vector<CpuSet>& near, Cores wish);

}  // namespace gpuseat
