// Seats for ranks that can talk, and so compare their GPUs by identity.
#pragma once

#include "placement/seating.hpp"

namespace gpuseat {

/// What one rank tells the others on its node.
struct Offer {
  std::vector<Device> gpus;  ///< those that it could take; not empty
  CpuSet pool;               ///< empty if it keeps its CPUs
};

Offer make_offer(const Survey& survey, const Identity& self, const SeatOptions& options, bool bind);
/// Every rank finds the same seats from the same offers. `offers[own]` is as make_offer() gave it.
Seating seat_among(const Survey& survey, const std::vector<Offer>& offers, std::size_t own,
                   const Process& process, const SeatOptions& options);

}  // namespace gpuseat
