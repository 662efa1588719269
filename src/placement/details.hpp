// What the management library adds to seats that are already decided.
#pragma once

#include <gpuseat/seat.hpp>

#include "settings/settings.hpp"

namespace gpuseat {

/// Fills in the serial, the name and the like from a survey that has them.
void add_details_to_gpu(Gpu& gpu, const Scan& described);
/// The same for every seat, with warnings for the faults that only that survey shows.
void add_details_to_seats(Plan& plan, const std::vector<Device>& decided_on, const Scan& described);

}  // namespace gpuseat
