// Taking this rank's seat, for the commands that then work from it.
#pragma once

#include <gpuseat/seat.hpp>

#include "cli/command.hpp"
#include "record/rules/record.hpp"
#include "seat/seating.hpp"

namespace gpuseat::cli {

struct SeatedRank {
  Seating seating;
  Seat seat;
};

enum class Verbosity { quiet, verbose };

/// Binds this process, exports the seat's variables, and reports what the user should know.
/// If there is no seat it throws, with the cause, after leaving a record if one was asked for.
SeatedRank seat_this_rank(const Invocation& invocation, const Request& request, GpuNeed need,
                          Verbosity verbosity);
/// The rank as it is in its seat.
Record record_seated(const SeatedRank& seated);

}  // namespace gpuseat::cli
