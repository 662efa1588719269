#pragma once

#include "discovery/rules/diagnosis.hpp"

namespace gpuseat {

/// Checks whether the node's driver and GPUs can run each executable, library or Python framework
/// that `program` consists of.
Diagnosis diagnose_program(const Scan& scan, const Program& program);

}  // namespace gpuseat
