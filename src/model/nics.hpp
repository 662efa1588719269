#pragma once

#include <vector>

#include "model/machine.hpp"

namespace gpuseat {

/// Returns a score for how close a NIC is to a GPU in the node's topology. A higher score is
/// closer.
int nearness(const Machine& machine, const Device& gpu, const Nic& nic);

/// A NicChooser assigns each GPU its nearest NIC. Among equally near NICs, it takes the one that it
/// has assigned least often.
class NicChooser {
 public:
  /// Selects the NICs to choose from. Ethernet NICs are used only if the machine has no RDMA or
  /// Slingshot NIC. Of the rest, NICs that are down are used only if none is up.
  explicit NicChooser(const Machine& machine);
  /// Returns the NIC to use with `gpu`, or null if the machine has no NIC.
  const Nic* choose(const Device& gpu);

 private:
  const Machine& machine_;
  std::vector<const Nic*> nics_;
  /// `use_counts_[i]` counts how often `nics_[i]` has been chosen.
  std::vector<int> use_counts_;
  std::string last_gpu_;
  /// `nearest_` caches the positions in `nics_` of the NICs nearest to `last_gpu_`, because
  /// consecutive ranks often share a GPU.
  std::vector<std::size_t> nearest_;
};

}  // namespace gpuseat
