// This file reads NCCL's XML description of a node. The format is that of graph/xml.cc in NCCL
// 2.28.
#pragma once

#include "os/protocol.hpp"

namespace gpuseat {

/// Reads the NCCL topology file at `path`, and sends one "place" message for each PCI device, with
/// its address, bridges, NUMA node and CPU affinity. If the file is unusable, it sends one "fault"
/// message instead.
void serve_topo_file(const std::string& path, const Send& send);

}  // namespace gpuseat
