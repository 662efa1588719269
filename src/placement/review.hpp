// These functions check the GPUs and CPUs that were assigned to ranks, and report any problems.
#pragma once

#include "placement/decide.hpp"
#include "placement/layout.hpp"

namespace gpuseat {

/// Joins `changes`, such as "use --rebind", into the sentence that a finding gives as its fix.
std::string as_fix(const std::vector<std::string>& changes);

/// Adds notes and warnings about `layout` to `decision`, and records which GPUs several ranks
/// share. Throws if ranks share a GPU although --no-share is set.
void review(Decision& decision, const Layout& layout, const Scan& scan, const Peers& peers,
            const Settings& settings);

/// Adds findings to `decision` if ranks run far from their GPUs or have too few cores, each with
/// the change to the command line that would fix the problem.
void review_cpus(Decision& decision, const Layout& layout, const Scan& scan, const Peers& peers,
                 const Settings& settings);

/// Adds a warning if `program`, which this rank is about to start, will not run on the rank's GPUs.
void review_program(Decision& decision, const ProgramFacts& program, const Layout& layout,
                    const Scan& scan, const Peers& peers, const Settings& settings);

}  // namespace gpuseat
