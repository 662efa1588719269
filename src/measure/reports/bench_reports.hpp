// These functions format the results that one rank measured in a benchmark or a check.
#pragma once

#include "audit/rules/audit.hpp"
#include "base/terminal.hpp"

namespace gpuseat {

/// Returns one table for each GPU, with the speeds of copies to, from and within that GPU.
std::string copy_text(const Record& record, const Terminal& terminal);
/// Returns a table of the copy speed from each visible GPU to each other one.
std::string peer_text(const Record& record, const Terminal& terminal);
/// Returns the record's measurements and `findings` as a JSON document.
std::string bench_document(const Record& record, const Findings& findings);

/// Returns the table and summary that `gpuseat check` prints for one rank's `record`. `verdict`
/// must be the result of audit_cards() for that record.
std::string check_text(const Record& record, const Audit& verdict, const Terminal& terminal);

}  // namespace gpuseat
