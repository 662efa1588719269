// Cloud VMs hide the PCI tree, and their images name the true one in NCCL_TOPO_FILE.
#pragma once

#include "discovery/request.hpp"

namespace gpuseat {

/// Moves the GPUs and NICs to where that file has them. If it can't be used, gives the warning.
Findings follow_topo_file(Machine& machine, const Request& request);

}  // namespace gpuseat
