#pragma once

#include "base/terminal.hpp"
#include "discovery/rules/diagnosis.hpp"

namespace gpuseat {

std::string doctor_text(const Scan& scan, const Diagnosis& diagnosis, const Terminal& terminal);

/// For a ticket: the same, with the versions, the GPUs and the variables that bear on them.
std::string doctor_report(const Scan& scan, Diagnosis diagnosis);

}  // namespace gpuseat
