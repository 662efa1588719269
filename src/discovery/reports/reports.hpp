// These functions format the text and JSON output of the commands that inspect a node.
#pragma once

#include "base/terminal.hpp"
#include "discovery/rules/count.hpp"
#include "discovery/rules/diagnosis.hpp"

namespace gpuseat {

/// Returns the text of `gpuseat list`, which has a table of GPUs for each vendor.
std::string list_text(const Scan& scan, const Terminal& terminal);

/// Returns the text of `gpuseat topo`: a matrix of the connections between GPUs, and its legend.
std::string topo_text(const Scan& scan, const Terminal& terminal);

/// Returns a JSON document that holds only `findings` (errors, warnings and notes). It is the
/// output of a command that failed, or that has no other result.
std::string findings_document(const Findings& findings);
/// Returns the JSON document that `gpuseat list` and `gpuseat doctor` print.
std::string node_document(const Scan& scan, const Diagnosis& diagnosis);
std::string count_document(const Count& count);
std::string topo_document(const Scan& scan, const Wiring& wiring);
std::string snapshot_document(const std::string& xml);

}  // namespace gpuseat
