// The links between GPUs, from the matrices that hwloc's plugins store.
#pragma once

#include "discovery/hwloc/hwloc.hpp"
#include "model/machine.hpp"

namespace gpuseat {

/// For each vendor whose links the machine does not know yet.
void read_link_matrices(const Topology& topology, Machine& machine);

}  // namespace gpuseat
