#pragma once

#include "audit/rules/jobs.hpp"

namespace gpuseat {

/// Repeats the warnings and errors that the ranks recorded, once for all that say the same.
void repeat_reports(Job& job, Findings& findings);
/// Adds the other hosts of which the finding holds too.
void add_hosts(Finding& finding, const std::vector<std::string>& hosts);
/// Names the nodes that lack GPUs which their like have. It follows repeat_reports().
void find_missing_gpus(Job& job, Findings& findings);

}  // namespace gpuseat
