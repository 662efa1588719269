#pragma once

#include <gpuseat/finding.hpp>

#include "doctor/rules/comparison.hpp"

namespace gpuseat {

/// Returns the section of doctor's report that holds a table for each comparison, any quoted output
/// of the smi tool, and a line with the totals.
std::string comparison_text(const Comparisons& comparisons);

/// Returns a warning if any comparison found a difference, and otherwise nothing.
std::vector<Finding> comparison_findings(const Comparisons& comparisons);

}  // namespace gpuseat
