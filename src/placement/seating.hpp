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
  bool rebinds = false;    ///< the seat's CPUs are to replace the inherited ones
  bool inherited = false;  ///< an outer `gpuseat run` already gave this rank the seat
  /// Set if GPUs are shared whose compute mode was not read: it could forbid that.
  bool needs_compute_modes = false;
};

/// The chosen vendor's grant is not empty.
Seating seat_rank(const Survey& survey, const Rank& rank, const Process& process,
                  const SeatOptions& options, bool bind);
/// For --allow-no-gpu.
Seat seat_without_gpu(const Rank& rank, const Process& process);
/// The ids in GPUSEAT_IDS, if an outer `gpuseat run` seated this very rank.
std::optional<std::vector<std::string>> own_seat_ids(const Environment& environment,
                                                     const Rank& rank, const Process& process);

}  // namespace gpuseat
