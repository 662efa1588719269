// Why a process has no GPU, or not the ones that it expects.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "settings/settings.hpp"

namespace gpuseat {

/// One line of doctor's checklist.
struct Check {
  enum class Mark { ok, skipped, warning, failed };
  Vendor vendor = vendors.front();
  std::string layer;
  Mark mark = Mark::ok;
  std::string detail;
};
constexpr auto spellings(Check::Mark /*tag*/) {
  return std::array{"ok", "skipped", "warning", "failed"};
}

struct Diagnosis {
  std::vector<Check> checks;
  /// The gravest first. Having no GPU is a warning; only what is broken is an error.
  Findings findings;
};

/// Diagnoses the node. The result includes `of_program`, which doctor fills in for a program.
Diagnosis diagnose(const Scan& scan, const Diagnosis& of_program = {});
/// Why the chosen vendor shows no GPU.
Finding first_cause(const Scan& scan);
/// What someone who hands out these GPUs should know.
Findings seating_caveats(const Scan& scan);
/// For ranks that share a GPU, where the management library gave no answer.
Finding unknown_compute_modes(const Scan& scan);
/// What someone who reads a record of these GPUs should know.
Findings recording_caveats(const Scan& scan);
/// Set where, masks aside, the runtime numbers the GPUs otherwise than the smi tool.
std::optional<Finding> order_mismatch(const Scan& scan, Vendor vendor);
Findings links_down(const Scan& scan);
/// Those that can be opened; every vendor's, unless one was chosen.
std::vector<Device> all_gpus(const Scan& scan);
/// The links among those, and what is wrong with them.
Wiring wiring_of(const Scan& scan);
/// Why a vendor's links are unknown.
Finding unknown_links(const Scan& scan, Vendor vendor);

/// What is wrong with a card in that condition. Each finding has its UUID as evidence.
Findings health_findings(const Gpu& gpu, const HealthReadings& readings);

bool has_error(const Findings& findings);

}  // namespace gpuseat
