// NCCL's XML description of a node (nccl 2.28, graph/xml.cc).
#pragma once

#include "os/protocol.hpp"

namespace gpuseat {

/// Sends the "place" of each PCI device, and a "fault" if the file is unusable.
void serve_topo_file(const std::string& path, const Send& send);

}  // namespace gpuseat
