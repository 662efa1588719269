// These functions add data from the vendor's management library, such as NVML, to GPUs that have
// already been assigned to ranks.
#pragma once

#include "model/scan.hpp"

namespace gpuseat {

/// Updates `gpu` with the serial number, name and other details that `described` has for it.
void add_details_to_gpu(Gpu& gpu, const Scan& described);
/// Copies details such as serial numbers from `described`, a more detailed scan, to every GPU in
/// `plan`. Adds warnings for faults that only that scan shows. `decided_on` lists the GPUs that
/// were believed usable when `plan` was made.
void add_details_to_seats(Plan& plan, const std::vector<Device>& decided_on, const Scan& described);

}  // namespace gpuseat
