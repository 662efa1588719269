// `gpuseat run` exports the GPUs that it chose for a rank (the rank's seat) in GPUSEAT_ variables.
// These functions let a process that runs inside it read those variables.
#pragma once

#include "launcher/rank.hpp"

namespace gpuseat {

/// Returns the value to export as GPUSEAT_OWNER, which identifies the rank that the GPUs were
/// chosen for. The ranks of a nested launcher inherit it, and see that the choice was not made for
/// them.
std::string seat_owner_id(const Environment& environment, const Identity& self);
/// Returns whether the inherited GPUSEAT_ variables were exported by an outer `gpuseat run` for
/// this same rank, and not for a rank of an enclosing launcher.
bool owns_inherited_seat(const Environment& environment, const Identity& self);
/// Returns the GPUs that an outer `gpuseat run` listed in GPUSEAT_IDS, in that order. Returns none
/// if any of them is listed twice or is no longer available to this process.
std::vector<Device> outer_seat(const Scan& scan);

/// Formats a local rank and the node's number of ranks as "1/4", or as "1/?" if the number is
/// unknown.
std::string seat_name(int local_rank, std::optional<int> local_size);

}  // namespace gpuseat
