// Taking this rank's seat, for the commands that then work from it.
#pragma once

#include "cli/command.hpp"
#include "node/requests.hpp"

namespace gpuseat::cli {

struct SeatChoices {
  SeatOptions options;
  bool allow_no_gpu = false;
  bool verbose = false;
};

struct Seated {
  Identity self;
  Survey survey;  ///< from before the seat's variables were exported
  Seat seat;
};

/// Binds this process, exports the seat's variables, and reports what the user should know.
/// Throws, with the cause, if there is no seat.
Seated sit_down(const Call& call, const SeatChoices& choices, Scope scope);

}  // namespace gpuseat::cli
