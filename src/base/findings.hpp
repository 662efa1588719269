// These helpers work on findings of any code. model/catalogue.hpp lists the codes.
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

/// For a failure that the caller goes on after.
inline Finding as_warning(const Error& error) {
  Finding finding = error.finding();
  finding.severity = Severity::warning;
  return finding;
}

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

}  // namespace gpuseat
