// The verdict on whole jobs.
#pragma once

#include "audit/rules/jobs.hpp"

namespace gpuseat {

/// What there is to judge.
struct AuditInput {
  std::vector<Job> jobs;
  std::size_t records = 0;
  Findings omissions{};  ///< what could not be read or seen
  bool live = false;     ///< only this node's part of each job is there
};

/// How much the verdict rests on.
struct Coverage {
  std::size_t records = 0;
  std::size_t left_out = 0;
  std::size_t ranks = 0;
  std::size_t nodes = 0;
  std::size_t gpus = 0;
  std::size_t checked = 0;                ///< GPUs that did a check's arithmetic
  std::optional<std::size_t> compared{};  ///< GPUs that the baseline measured too
};

struct Audit {
  std::vector<Job> jobs;  ///< with their nodes' faults
  Findings findings;      ///< the gravest first
  Coverage coverage;
};

/// `baseline` is an earlier run, or null.
Audit audit(AuditInput intake, const AuditInput* baseline = nullptr);
/// Of one rank's cards alone, with nothing said of its job or its seat.
Audit audit_cards(const Record& record);
/// Those with a faulty GPU or driver, by the scheduler's names where they are known.
std::vector<std::string> bad_nodes(const Audit& audit);
/// Whether the finding is a fault of the node, and not of how the job was started.
bool blames_node(const Finding& finding);

}  // namespace gpuseat
