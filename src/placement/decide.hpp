// These functions decide which GPUs, cores and NICs each rank gets. They compute from their
// arguments alone, and neither read nor change the system.
#pragma once

#include "launcher/peers.hpp"

namespace gpuseat {

/// Memory says whether a rank keeps its memory policy, or prefers or requires its CPUs' NUMA nodes.
enum class Memory { unchanged, prefer_near, only_near };

/// A Decision holds the GPUs and CPUs chosen for ranks, and says how to apply and report them.
struct Decision {
  /// `plan` holds only this rank's seat (its GPUs and CPUs), or every rank's for `gpuseat plan`.
  /// Its findings always cover all the known ranks of the node.
  Plan plan;
  /// `rebinds` is true if the process must be moved from its inherited CPUs to the chosen ones.
  bool rebinds = false;
  Memory memory = Memory::unchanged;
  /// `shared` lists the GPUs in `plan` that more than one rank would use. A GPU's compute mode may
  /// forbid such sharing.
  std::vector<Device> shared{};
  /// `sharing_summary` starts a message about shared GPUs, as in "8 ranks would share 4 GPUs".
  std::string sharing_summary{};
  /// `fewer_ranks` starts the advice on how to avoid shared GPUs, as in "Run at most 4 ranks a
  /// node".
  std::string fewer_ranks{};
  /// This rank prints the findings that have these scopes. A finding that applies to several ranks,
  /// such as a whole node's, is printed only by the first of them.
  std::vector<Scope> printed_scopes{};
  /// This rank always prints findings with these codes, because no other rank can detect them.
  std::vector<std::string> own_codes{};
  /// This rank does not print findings with these codes, because a lower rank probably does.
  std::vector<std::string> muted_codes{};

  /// Returns whether this rank, rather than another rank of the node, should print `finding`.
  [[nodiscard]] bool prints(const Finding& finding) const;
};

/// Chooses the GPUs, cores and NICs of this rank, or of every rank for `gpuseat plan`. Throws an
/// Error that names the cause if there is no usable GPU or the settings can't be met.
Decision decide(const Scan& scan, const Peers& peers, const Settings& settings);
/// Decides how `gpuseat run` starts a program for which no usable GPU was found. Throws an Error
/// that names the cause, unless running without a GPU is allowed, or the GPUs are unknown only
/// because a query timed out.
Decision decide_without_gpu(const Scan& scan, const Peers& peers, const Settings& settings);
/// Throws if a GPU that several ranks would share is in exclusive-process compute mode.
void refuse_exclusive_gpus(const Decision& decision, const Scan& scan);

}  // namespace gpuseat
