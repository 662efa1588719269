// Cloud VMs hide the real PCI tree, so their images describe it in an XML file that the variable
// NCCL_TOPO_FILE names.
#pragma once

#include "discovery/request.hpp"

namespace gpuseat {

/// Sets the PCI bridges and the nearby CPUs of each GPU and NIC in `machine` from the file that
/// NCCL_TOPO_FILE names. If that file is unusable, changes nothing and returns a warning.
Findings follow_topo_file(Machine& machine, const Request& request);

}  // namespace gpuseat
