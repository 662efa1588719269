// Machine files: lstopo's XML, snapshots, and the built-in examples.
#pragma once

#include <string>

#include "model/machine.hpp"

namespace gpuseat {

// hwloc can crash on damaged XML, so these two run in a helper process.
/// `name` is a path or "example:NAME". Throws if it is not a usable machine.
Machine load_machine(const std::string& name);
std::string snapshot_of_file(const std::string& name);

/// hwloc's XML of this node, with `machine` stored in it. `root` is as for Files.
std::string snapshot_of_node(const Machine& machine, const std::string& root);

}  // namespace gpuseat
