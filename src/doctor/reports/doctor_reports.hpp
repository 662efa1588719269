#pragma once

#include "base/terminal.hpp"
#include "discovery/rules/diagnosis.hpp"

namespace gpuseat {

/// Returns the output of `gpuseat doctor`: a checklist for each GPU vendor, and then the findings.
std::string doctor_text(const Scan& scan, const Diagnosis& diagnosis, const Terminal& terminal);

/// Returns a report to attach to a support ticket. It has the output of `gpuseat doctor`, the
/// system's versions, the list of GPUs, and the environment variables that affect GPUs.
std::string doctor_report(const Scan& scan, Diagnosis diagnosis);

}  // namespace gpuseat
