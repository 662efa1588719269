// One MPS service for the ranks of a launch on a node.
//
// The rank that first takes a socket's name starts a keeper, and hands it that socket. Every rank
// calls it with its pid, and is told "ready FOLDER" or "failed CAUSE". The keeper runs NVIDIA's
// daemon until all those processes have ended.
#pragma once

#include "discovery/request.hpp"
#include "launcher/rank.hpp"
#include "placement/decide.hpp"

namespace gpuseat {

/// Joins or starts the launch's MPS service, and adds its variables to the seat. Throws if the
/// service is not available.
void share_through_mps(const Request& request, Scan& scan, Identity self, Decision& decision);

/// The keeper. Its standard input is the listening socket.
[[noreturn]] void keep_mps();

}  // namespace gpuseat
