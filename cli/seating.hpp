// Taking this rank's seat, for the commands that then work from it.
#pragma once

#include <gpuseat/seat.hpp>

#include "cli/command.hpp"
#include "record/rules/record.hpp"

namespace gpuseat::cli {

struct SeatedRank {
  Identity self;
  Survey survey;  ///< from before the seat's variables were exported
  Seat seat;
};

enum class Verbosity { quiet, verbose };
/// `run` can start a program that has no GPU; a benchmark has nothing to do then.
enum class GpuNeed { required, as_settings_say };

/// Binds this process, exports the seat's variables, and reports what the user should know.
/// If there is no seat it throws, with the cause, after leaving a record if one was asked for.
SeatedRank seat_this_rank(const Call& call, const Request& request, GpuNeed need,
                          Verbosity verbosity);
/// The rank as it is in its seat.
Record observe_seated(const SeatedRank& seated, const Settings& settings);

}  // namespace gpuseat::cli
