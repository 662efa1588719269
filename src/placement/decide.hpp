// The one decision: from values alone, who gets which GPUs, cores and NICs.
#pragma once

#include <gpuseat/seat.hpp>

#include "launcher/peers.hpp"

namespace gpuseat {

enum class Memory { as_it_is, prefer_near, only_near };

struct Decision {
  /// This rank's seat alone, or every rank's in a plan. The findings are those of all the peers.
  Plan plan;
  bool rebinds = false;  ///< the seat's CPUs are to replace the inherited ones
  Memory memory = Memory::as_it_is;
  /// The seats' GPUs that several ranks have. Their compute mode could forbid that.
  std::vector<Device> shared{};
  /// What too many ranks there are, as a message's start and as a fix.
  std::string sharing_summary{};
  std::string fewer_ranks{};
  /// Whose findings this rank prints, since it is the first of those ranks.
  std::vector<Scope> printed_scopes{};
  /// The codes of findings that only this rank can know of.
  std::vector<std::string> own_codes{};
  /// The codes of findings that an earlier rank is expected to print.
  std::vector<std::string> muted_codes{};

  [[nodiscard]] bool prints(const Finding& finding) const;
};

/// Throws, with the cause, if there is no usable GPU or the settings can't be met.
Decision decide(const Scan& scan, const Peers& peers, const Settings& settings);
/// For `run`, where the grant is empty. Throws, with the cause, unless the program is to start
/// anyway: because that is allowed, or because only a late answer could have named the GPUs.
Decision decide_without_gpu(const Scan& scan, const Peers& peers, const Settings& settings);
/// Throws if one of the shared GPUs is in exclusive-process mode.
void refuse_exclusive_gpus(const Decision& decision, const Scan& scan);

}  // namespace gpuseat
