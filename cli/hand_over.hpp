// The command's half of slurm/spank_gpuseat.cpp, which describes what the two exchange.
#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// In place of the word "run".
inline constexpr const char* for_parent_flag = "--internal-run-for-parent";

/// In place of exec: tells how this process now differs from the one that started it. Gives the
/// exit status.
int hand_seat_to_parent(const Invocation& invocation);

}  // namespace gpuseat::cli
