// These functions explain why a process has no GPU, or not the GPUs that it expects.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "settings/settings.hpp"

namespace gpuseat {

/// A Check is one line of the checklist that `gpuseat doctor` prints. It holds the result for one
/// layer of a vendor's stack, such as the kernel driver or the device files.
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
  /// `findings` is sorted with the most severe first. Having no GPU is only a warning, and an error
  /// means that something is broken.
  Findings findings;
};

/// Runs every diagnostic rule on the scanned node. The result also includes `of_program`, the
/// checks and findings that `gpuseat doctor` made for the user's program.
Diagnosis diagnose(const Scan& scan, const Diagnosis& of_program = {});
/// Returns the most likely reason why the runtime of `scan.vendor` shows no GPU.
Finding first_cause(const Scan& scan);
/// Returns the warnings and notes to print when the GPUs of `scan.vendor` are assigned to ranks,
/// such as a lost GPU or a faulty visibility mask.
Findings seat_warnings(const Scan& scan);
/// Returns the finding that the GPUs' compute modes are unknown because the management library
/// (such as NVML) did not answer. It is meant for ranks that share a GPU.
Finding unknown_compute_modes(const Scan& scan);
/// Returns the warnings and notes to store in a rank's record of its GPUs. They report which facts
/// are missing because a vendor's library failed or timed out.
Findings record_warnings(const Scan& scan);
/// Returns a finding if the vendor's runtime, with no visibility mask set, numbers the GPUs
/// differently from the vendor's smi tool (such as nvidia-smi).
std::optional<Finding> order_mismatch(const Scan& scan, Vendor vendor);
/// Returns a warning for each GPU of `scan.vendor` that has fewer working direct links (such as
/// NVLink) than comparable GPUs.
Findings links_down(const Scan& scan);
/// Returns the GPUs whose device files this process can open. They are those of every vendor,
/// unless the user chose one vendor.
std::vector<Device> all_gpus(const Scan& scan);
/// Returns the GPUs that this process can open, the direct links between them, and the findings
/// about those links.
Wiring wiring_of(const Scan& scan);
/// Returns the finding that explains why the links between the GPUs of `vendor` are unknown.
Finding unknown_links(const Scan& scan, Vendor vendor);

/// Returns a finding for each fault that `readings` shows for `gpu`. The `evidence` field of each
/// finding holds the GPU's UUID.
Findings health_findings(const Gpu& gpu, const HealthReadings& readings);

bool has_error(const Findings& findings);

}  // namespace gpuseat
