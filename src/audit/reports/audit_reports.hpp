// This file formats the result of an audit as terminal text, JSON, CSV or an HTML page.
#pragma once

#include <functional>

#include "audit/rules/audit.hpp"
#include "base/terminal.hpp"

namespace gpuseat {

/// A LoadRecord callback reads the full record with the number `source` again. It is needed because
/// an audit keeps only a part of each record in memory.
using LoadRecord = std::function<Record(std::size_t source)>;
/// A Write callback receives the output in pieces, because the whole output may not fit in memory.
using Write = std::function<void(std::string_view)>;

std::string audit_text(const Audit& audit, const Terminal& terminal);
void write_audit_json(const Audit& audit, const LoadRecord& load, const Write& write);
void write_audit_csv(const Audit& audit, const Write& write);
/// Returns a self-contained HTML page that shows the findings and draws the nodes.
std::string audit_page(const Audit& audit);

/// Returns a few sentences that state how many records, ranks, nodes and GPUs the audit examined.
std::string coverage_text(const Coverage& coverage);
/// Returns the comma-separated codes of the warnings and errors that apply to `node.ranks[rank]` or
/// to `node.gpus[*gpu]`.
std::string faults_of(const JobNode& node, std::size_t rank, std::optional<std::size_t> gpu);
/// Returns a job's heading, such as "job 12 step 0: 16 ranks on 2 nodes".
std::string job_heading(const Job& job);
/// Returns the heading for a group of identical nodes, such as "node[1-2] (2 nodes alike)".
std::string group_heading(const std::vector<const JobNode*>& kind);

}  // namespace gpuseat
