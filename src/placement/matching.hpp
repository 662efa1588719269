// These functions match ranks whose CPUs are fixed with GPUs that are near those CPUs.
#pragma once

#include "model/machine.hpp"

namespace gpuseat {

/// Matches each CPU set in `masks` with a different entry of `near`, and returns the entries'
/// positions. Each entry of `near` holds the CPUs local to some GPUs, and `near` must be at least
/// as long as `masks`. As many sets as possible overlap their entry, and ties keep the order.
std::vector<std::size_t> match(const Machine& machine, const std::vector<CpuSet>& masks,
                               const std::vector<CpuSet>& near);

/// A NearestPlace identifies, by its position `place` in a list, the GPUs nearest to a rank's CPUs.
struct NearestPlace {
  std::size_t place = 0;
  /// `crowded` is true if more ranks seem to be bound near the chosen GPUs than there are such
  /// GPUs.
  bool crowded = false;
};

/// Chooses GPUs for a rank that knows only its own `cpus`. Each entry of `near` holds the CPUs
/// local to one choice of GPUs. Ties are broken by `rank`, so that all ranks choose differently if
/// the launcher bound them in blocks or round-robin over the sockets. If `cpus` fits both patterns,
/// round-robin is assumed only if `cyclic` is true.
NearestPlace nearest_place(const Machine& machine, const CpuSet& cpus, std::size_t rank,
                           const std::vector<CpuSet>& near, bool cyclic);

/// Sorts CPU sets by their lowest CPU, which is the order in which a launcher usually binds ranks.
std::vector<CpuSet> in_rising_order(std::vector<CpuSet> near);

}  // namespace gpuseat
