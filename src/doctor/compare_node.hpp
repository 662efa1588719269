// `gpuseat doctor --run --report` without a program compares gpuseat's answers with those of the
// real GPU runtime and smi tool. This file gathers their answers, each in a helper process.
#pragma once

#include <functional>

#include "discovery/request.hpp"
#include "doctor/rules/comparison.hpp"

namespace gpuseat {

/// Makes every comparison for the chosen vendor of `scan`, which must hold the GPUs' details and
/// links. It calls `progress` with a sentence before each step that takes time.
Comparisons compare_node(const Scan& scan, const Request& request,
                         const std::function<void(std::string_view)>& progress);

/// Answers a query of compare_node() inside a helper process. `task` holds "peers" and a vendor, or
/// "tool" and a command.
void serve_comparison(const std::vector<std::string>& task, const Send& send);

}  // namespace gpuseat
