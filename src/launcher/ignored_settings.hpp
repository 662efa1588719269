// Settings that a rank can't honour. It goes on without them, and says so.
#pragma once

#include "launcher/peers.hpp"

namespace gpuseat {

/// For a rank that keeps the seat that an outer `gpuseat run` gave it.
Findings ignored_in_kept_seat(const Settings& settings);
/// For a rank that knows too little of the others.
Findings ignored_among(const Peers& peers, const Settings& settings);

}  // namespace gpuseat
