// Which GPUs, cores and NICs each of the peers gets.
#pragma once

#include "launcher/peers.hpp"
#include "placement/binding.hpp"
#include "placement/gpus.hpp"

namespace gpuseat {

/// Vectors that are not `grants` have an entry for each of the peers' ranks.
struct Layout {
  /// Throws if the settings can't be met.
  Layout(const Scan& scan, const Peers& peers, const Settings& settings);

  Expose expose;
  /// The peers' grants, with cards split into tiles where they ran short.
  std::vector<std::vector<Device>> grants;
  std::vector<std::size_t> grant_of;
  std::vector<GpuShare> gpus;  ///< empty for a rank that is to have none
  std::vector<CpuSet> near;    ///< the CPUs near its GPUs
  bool crowded = false;        ///< by --policy nearest, this rank probably shares its GPU
  Binding binding;
  std::vector<std::vector<const Nic*>> nics;

  [[nodiscard]] std::vector<Device> gpus_of(std::size_t rank) const;
};

}  // namespace gpuseat
