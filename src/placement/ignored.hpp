// Options that a rank can't honour. It goes on without them, and says so.
#pragma once

#include <gpuseat/finding.hpp>
#include <gpuseat/options.hpp>

#include "placement/division.hpp"

namespace gpuseat {

/// For a rank that keeps the seat that an outer `gpuseat run` gave it.
Findings ignored_in_kept_seat(const SeatOptions& options);
/// For a rank that knows too little of the others. `bind` says whether CPUs are wanted at all.
Findings ignored_in_division(const Division& division, const Rank& rank, const SeatOptions& options,
                             bool bind);

}  // namespace gpuseat
