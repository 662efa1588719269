// These functions format the output of `gpuseat plan`.
#pragma once

#include "base/terminal.hpp"
#include "settings/settings.hpp"

namespace gpuseat {

std::string plan_text(const Scan& scan, const Plan& plan, const Settings& settings,
                      const Terminal& terminal);
/// Returns the JSON output of `gpuseat plan`.
std::string plan_document(const Scan& scan, const Plan& plan, const Settings& settings);

/// Draws an ASCII box for each NUMA node, which shows its cores, its GPUs and the ranks on them.
std::string node_picture(const Scan& scan, const Plan& plan, const Terminal& terminal);

}  // namespace gpuseat
