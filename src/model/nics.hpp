#pragma once

#include <vector>

#include "model/machine.hpp"

namespace gpuseat {

/// Larger is nearer.
int nearness(const Machine& machine, const Device& gpu, const Nic& nic);

/// Hands out the nearest NIC, and among equally near ones the least used so far.
class NicChooser {
 public:
  /// Only the best class of the machine's NICs is used: fabric before Ethernet, then up before
  /// down.
  explicit NicChooser(const Machine& machine);
  /// Null if the machine has none.
  const Nic* choose(const Device& gpu);

 private:
  const Machine& machine_;
  std::vector<const Nic*> nics_;
  std::vector<int> users_;
  std::string last_gpu_;
  std::vector<std::size_t> nearest_;  // to last_gpu_, since consecutive ranks often share a GPU
};

}  // namespace gpuseat
