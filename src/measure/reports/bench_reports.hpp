// A rank's figures.
#pragma once

#include "audit/rules/audit.hpp"
#include "base/terminal.hpp"

namespace gpuseat {

std::string copy_text(const Record& record, const Terminal& terminal);
/// A matrix over the visible GPUs.
std::string peer_text(const Record& record, const Terminal& terminal);
std::string bench_document(const Record& record, const Findings& findings);

/// Of one rank, with what audit_cards() said of it.
std::string check_text(const Record& record, const Audit& verdict, const Terminal& terminal);

}  // namespace gpuseat
