// These utilities work on findings, which are the notes, warnings and errors that gpuseat reports.
// model/catalogue.hpp lists the findings' codes.
#pragma once

#include <array>
#include <vector>

#include <gpuseat/finding.hpp>

namespace gpuseat {

using Findings = std::vector<Finding>;

constexpr auto spellings(Severity /*tag*/) { return std::array{"note", "warning", "error"}; }

/// Returns the error for a flag, variable or argument that the user has to correct.
inline Error usage_error(std::string message, std::string fix) {
  return {"bad-usage", std::move(message), std::move(fix)};
}

/// Converts an error into a warning, for a caller that continues after the failure.
inline Finding as_warning(const Error& error) {
  Finding finding = error.finding();
  finding.severity = Severity::warning;
  return finding;
}

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

}  // namespace gpuseat
