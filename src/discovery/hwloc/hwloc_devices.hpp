// The GPUs and NICs of a plain lstopo file.
#pragma once

#include "discovery/hwloc/hwloc.hpp"
#include "model/machine.hpp"

namespace gpuseat {

void read_devices(const Topology& topology, Machine& machine);

}  // namespace gpuseat
