// These functions compare gpuseat's view of a node with the output of the vendor's smi tool.
#pragma once

#include "doctor/rules/comparison.hpp"
#include "model/scan.hpp"
#include "vendor/rules/comparison_traits.hpp"

namespace gpuseat {

/// Returns `text` without the terminal's codes for colour and underlining.
std::string without_colour_codes(std::string_view text);

/// Compares the GPUs' indices, links and nearest CPUs with the output of `tool`'s two commands.
/// The tool may leave out nearby CPUs that are not in `allowed`, the CPUs of this process.
Comparisons compare_with_smi(const Scan& scan, const SmiTool& tool, const ToolRun& list,
                             const ToolRun& topology, const CpuSet& allowed);

}  // namespace gpuseat
