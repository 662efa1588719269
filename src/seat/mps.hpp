// The ranks of one launch on a node share one instance of NVIDIA's Multi-Process Service (MPS).
//
// The first rank that binds an agreed socket name starts a background process, the keeper, and
// passes the listening socket to it. Every rank connects and sends its pid. The keeper replies
// "ready FOLDER" or "failed CAUSE", and runs the MPS daemon until all those ranks have exited.
#pragma once

#include "discovery/request.hpp"
#include "placement/decide.hpp"

namespace gpuseat {

/// Joins or starts the MPS service that this launch's ranks share, and adds the environment
/// variables for using it to this rank's entry in `decision`. Throws if MPS is not available.
void share_through_mps(const Request& request, Scan& scan, Identity self, Decision& decision);

/// Runs the background process that keeps the MPS daemon alive until all its ranks have exited.
/// Standard input must be the listening socket that the ranks connect to.
[[noreturn]] void run_mps_keeper();

}  // namespace gpuseat
