// What list, doctor, topo and plan show to people.
#pragma once

#include <gpuseat/seat.hpp>

#include "base/terminal.hpp"
#include "discovery/rules/count.hpp"
#include "discovery/rules/diagnosis.hpp"

namespace gpuseat {

std::string list_text(const Scan& scan, const Terminal& terminal);

std::string topo_text(const Scan& scan, const Terminal& terminal);

/// Returns the JSON document of a command that failed, or that has only findings to print.
std::string findings_document(const Findings& findings);
/// Returns the JSON document of `list` and `doctor`.
std::string node_document(const Scan& scan, const Diagnosis& diagnosis);
std::string count_document(const Count& count);
std::string topo_document(const Scan& scan, const Wiring& wiring);
std::string snapshot_document(const std::string& xml);

}  // namespace gpuseat
