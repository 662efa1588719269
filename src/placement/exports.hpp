// The variables that tell a program about its seat.
#pragma once

#include <vector>

#include <gpuseat/seat.hpp>

#include "placement/gpus.hpp"
#include "settings/settings.hpp"

namespace gpuseat {

/// Writes the vendor's mask for the GPUs `own` of `grant`, and sets the ordinal to select under it.
void export_mask(Seat& seat, const Scan& scan, const std::vector<Device>& grant,
                 const GpuShare& own, Expose expose);
/// Writes a mask that shows no GPU.
void export_no_gpu(Seat& seat, const Scan& scan);
/// Never over a value that is already set.
void export_nics(Seat& seat, const Environment& environment, const std::vector<const Nic*>& nics);
void export_cpus(Seat& seat, int cores);
/// `sharers` ranks run on the seat's cores, this one included. Never over a value that is set.
void export_openmp(Seat& seat, const Environment& environment, int cores, int sharers);

/// GPUSEAT_SEAT, GPUSEAT_DEVICE, GPUSEAT_PCI and GPUSEAT_IDS.
void export_identity(Seat& seat);

}  // namespace gpuseat
