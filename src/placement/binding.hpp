// Which CPUs each rank gets: the division of cores, held to what the ranks asked for.
#pragma once

#include "launcher/peers.hpp"
#include "placement/cores.hpp"

namespace gpuseat {

struct Binding {
  CoreShares shares;     ///< a rank that keeps unknown CPUs has none here
  bool divided = false;  ///< the shares are of the pool, and not what the ranks had
  std::size_t pool_cores = 0;
};

/// `near` has the CPUs near each rank's GPUs. Throws if the settings can't be met.
Binding choose_cpus(const Machine& machine, const Peers& peers, const std::vector<CpuSet>& near,
                    const Settings& settings);

}  // namespace gpuseat
