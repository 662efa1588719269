/// @file
/// Declares Finding, which describes a problem, and Error, the exception that carries one.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <gpuseat/export.h>

namespace gpuseat {

/// A Severity states how serious a finding is. The values are in ascending order.
enum class Severity { note, warning, error };
/// @var Severity::note
/// The finding is only information.
/// @var Severity::warning
/// The finding is a probable problem, which did not stop the call.
/// @var Severity::error
/// The finding is a failure.

/// A Finding is one diagnostic for the user: what gpuseat found, and how to fix it.
struct Finding {
  /// `code` is a stable name for the kind of finding, such as "no-driver".
  /// docs/findings.md lists the codes.
  std::string code;
  /// `severity` states how serious the finding is.
  Severity severity = Severity::note;
  /// `message` describes what was found. The wording can change between releases.
  std::string message;
  /// `fix` tells the user what to do, and is empty if there is nothing to do.
  std::string fix{};
  /// `evidence` holds the details behind the message. It can be empty, or have several lines.
  std::string evidence{};
};

/// Error is the exception with which gpuseat reports every failure.
/// `what()` returns the message, followed by " Fix: " and the fix if there is one.
class GPUSEAT_API Error : public std::runtime_error {
 public:
  /// Constructs an error from `finding`, and raises its severity to Severity::error.
  explicit Error(Finding finding)
      : std::runtime_error(finding.message + (finding.fix.empty() ? "" : " Fix: " + finding.fix)),
        finding_(std::move(finding)) {
    finding_.severity = Severity::error;
  }
  /// Constructs an error from the parts of a finding. `fix` can be empty.
  Error(std::string code, std::string message, std::string fix)
      : Error(Finding{std::move(code), Severity::error, std::move(message), std::move(fix)}) {}

  /// Returns the finding that describes the failure. Its severity is always Severity::error.
  [[nodiscard]] const Finding& finding() const noexcept { return finding_; }
  /// Returns the stable code of the failure, such as "no-driver". docs/findings.md lists the codes.
  [[nodiscard]] const std::string& code() const noexcept { return finding_.code; }

 private:
  Finding finding_;
};

}  // namespace gpuseat
