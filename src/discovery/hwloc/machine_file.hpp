// These functions read and write machine files, which describe a node's hardware. A machine file is
// XML from lstopo or from `gpuseat snapshot`, or one of the built-in examples.
#pragma once

#include <string>

#include "model/machine.hpp"

namespace gpuseat {

/// Loads the machine file `name`, which is a path or "example:NAME". Throws if it is unreadable or
/// invalid. hwloc can crash on damaged XML, so call this only in a helper process.
Machine load_machine(const std::string& name);
/// Returns the machine file `name`, converted to the XML of `gpuseat snapshot`. hwloc can crash on
/// damaged XML, so call this only in a helper process.
std::string snapshot_of_file(const std::string& name);

/// Returns hwloc's XML for this node, with `machine` stored in it. If `root` is not empty, the node
/// is read from the copy of /sys and /proc under that folder.
std::string snapshot_of_node(const Machine& machine, const std::string& root);

}  // namespace gpuseat
