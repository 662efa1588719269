// These functions read GPUs, NICs and links between GPUs from an XML file that lstopo wrote.
#pragma once

#include "discovery/hwloc/hwloc.hpp"
#include "model/machine.hpp"

namespace gpuseat {

/// Adds the GPUs and NICs that are among the PCI devices of `topology` to `machine`.
void read_devices(const Topology& topology, Machine& machine);

/// Adds the direct links between GPUs to `machine`, from the bandwidth matrices that hwloc's
/// plugins stored in `topology`. It skips each vendor whose links `machine` already holds.
void read_link_matrices(const Topology& topology, Machine& machine);

}  // namespace gpuseat
