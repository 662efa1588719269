// Flux tells a task what its job has on the node only on request. So that a large job does not
// flood Flux's brokers, one task of each node asks, and leaves the answer in a file for the others.
#pragma once

#include "os/subprocess.hpp"

namespace gpuseat {

/// Adds the description of a Flux job to `helpers.environment`, if the process is a task of one and
/// lacks it. The query may take 40% of the deadline, and a failure becomes part of the description.
void add_flux_share(Helpers& helpers);

/// Answers add_flux_share() from inside a helper process, through a file in `folder`. This call can
/// block forever.
void serve_flux_share(const std::string& folder, const Send& send);

}  // namespace gpuseat
