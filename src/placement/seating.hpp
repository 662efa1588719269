// One rank's seat, worked out from values alone.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <gpuseat/seat.hpp>

#include "launcher/rank.hpp"
#include "model/survey.hpp"

namespace gpuseat {

struct Seating {
  Seat seat;
  bool rebinds = false;  ///< the seat's CPUs are to replace the inherited ones
  /// Set if GPUs are shared whose compute mode was not read: it could forbid that.
  bool needs_compute_modes = false;
};

/// The chosen vendor's grant is not empty.
Seating seat_rank(const Survey& survey, const Rank& rank, const Process& process,
                  const SeatOptions& options, bool bind);
/// For --allow-no-gpu.
Seat seat_without_gpu(const Environment& environment, const Rank& rank, const Process& process);
/// On these GPUs, with the CPUs that the process has.
Seat seat_on(const Survey& survey, const std::vector<Device>& gpus, const Process& process);
/// Whether an outer `gpuseat run` seated this very rank.
bool owns_inherited_seat(const Environment& environment, const Rank& rank, const Process& process);
/// The granted GPUs that GPUSEAT_IDS names, in its order; none if some are no longer granted.
std::vector<Device> outer_seat(const std::vector<Device>& grant, const Environment& environment);

}  // namespace gpuseat
