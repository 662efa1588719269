// The seat that an outer `gpuseat run` exported, as a process within it finds it.
#pragma once

#include "launcher/rank.hpp"

namespace gpuseat {

/// The value of GPUSEAT_OWNER. It names the rank that a seat was taken for, so that the ranks of an
/// inner launcher know that it isn't theirs.
std::string owner_of(const Environment& environment, const Identity& self);
/// Whether an outer `gpuseat run` seated this very rank.
bool owns_inherited_seat(const Environment& environment, const Identity& self);
/// The granted GPUs that GPUSEAT_IDS names, in its order; none if some are no longer granted.
std::vector<Device> outer_seat(const Scan& scan);

/// "1/4", or "1/?".
std::string seat_name(int local_rank, std::optional<int> local_size);

}  // namespace gpuseat
