// An audit, for the terminal, for programs, for spreadsheets and for the browser.
#pragma once

#include <functional>

#include "audit/rules/audit.hpp"
#include "base/terminal.hpp"

namespace gpuseat {

/// An audit keeps only part of each record. This gives the whole of one again.
using LoadRecord = std::function<Record(std::size_t source)>;
/// Takes output piece by piece, since the whole may not fit in memory.
using Write = std::function<void(std::string_view)>;

std::string audit_text(const Audit& audit, const Terminal& terminal);
void write_audit_json(const Audit& audit, const LoadRecord& load, const Write& write);
void write_audit_csv(const Audit& audit, const Write& write);
std::string audit_page(const Audit& audit);

/// How much was seen, in a sentence or two.
std::string coverage_text(const Coverage& coverage);
/// The codes of the warnings and errors that touch a rank or that GPU of its, joined by commas.
std::string faults_of(const JobNode& node, std::size_t rank, std::optional<std::size_t> gpu);
/// "job 12 step 0: 16 ranks on 2 nodes".
std::string job_heading(const Job& job);
/// "node[1-2] (2 nodes alike)".
std::string kind_heading(const std::vector<const JobNode*>& kind);

}  // namespace gpuseat
