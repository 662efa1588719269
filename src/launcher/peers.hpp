// Who shares this node, and what each is known to have. Every source gives the same value, so one
// decision serves `plan`, `run`, the library and MPI.
#pragma once

#include <algorithm>

#include "launcher/rank.hpp"
#include "model/fields.hpp"
#include "model/scan.hpp"

namespace gpuseat {

struct Peer {
  int local_rank = 0;
  std::size_t grant = 0;  ///< which of the grants it may take GPUs from
  CpuSet cpus{};          ///< those that it has now; empty if unknown
};

/// PeerGpus holds what this process knows about the GPUs of the node's ranks.
struct PeerGpus {
  /// Each grant is a list of GPUs, which is divided among the ranks that have it.
  std::vector<std::vector<Device>> grants;
  /// `of_all_ranks` lists the GPUs of all the ranks together. It is set only where this rank knows
  /// its own GPUs, knows that no other rank has them, and does not know who has the others.
  std::vector<Device> of_all_ranks{};
  /// `chosen_by_launcher` is true if the launcher chose each rank's GPUs.
  bool chosen_by_launcher = false;
  /// `disjoint` is true if the launcher never gives one GPU to two ranks.
  bool disjoint = false;
  /// `complete` is true if no unlisted rank has these GPUs, so that shared and idle ones are known.
  bool complete = true;
  /// `open_ended` is true if unlisted ranks may follow. Rank r then takes GPU r modulo the count.
  bool open_ended = false;
  /// `default_expose` applies where the user has not set --expose.
  Expose default_expose = Expose::own;
};

/// PeerCpus holds what this process knows about the CPUs of the node's ranks.
struct PeerCpus {
  /// `pool` holds the CPUs that the ranks divide. Without a pool, each rank keeps its own CPUs.
  std::optional<CpuSet> pool{};
  /// `masks` holds the CPUs that the launcher gave each local rank, if every rank knows them all.
  std::vector<CpuSet> masks{};
  /// `requested` is the number of CPUs that each rank requested from its launcher, or 0.
  int requested = 0;
  /// `cyclic` is true if the launcher places consecutive ranks on alternating sockets.
  bool cyclic = false;
  /// `user_binding` is true if the user asked the launcher for the CPUs that this rank has.
  bool user_binding = false;
  /// `memory` is the memory policy that this rank inherited.
  MemoryPolicy memory{};

  /// Returns whether the ranks' CPUs are known and are not all the same.
  [[nodiscard]] bool masks_differ() const {
    return std::ranges::adjacent_find(masks, std::not_equal_to()) != masks.end();
  }
};

/// PeerAdvice is used only to word the fixes of findings. It never affects a seat.
struct PeerAdvice {
  LaunchFixes launch_fixes{};

  /// `pool_on_rebind` holds the CPUs that --rebind would divide, or none if it would do nothing.
  CpuSet pool_on_rebind{};
};

/// PeerReporting holds the findings about the launch, and says which rank prints them.
struct PeerReporting {
  Findings findings{};
  /// This rank prints the findings with these codes even if it is not the node's first rank.
  std::vector<std::string> own_codes{};
  /// `own_mask` is true if other ranks may have other masks, so that none reports this one's
  /// faults.
  bool own_mask = false;
};

/// Peers describes the ranks that share this node. It is the input of the placement decision.
struct Peers {
  /// `ranks` lists the ranks whose seats this process can compute. The node may have more.
  std::vector<Peer> ranks;
  /// `own` is this process's position in `ranks`. It is unset in a plan.
  std::optional<std::size_t> own{};
  std::optional<int> local_size{};
  /// `other_nodes` is true if the job also has ranks on other nodes.
  bool other_nodes = false;
  /// `seated` is true if an outer `gpuseat run` has already given this same rank its seat.
  bool seated = false;
  /// `exports` holds the variables to export in addition to the seat's own.
  Exports exports{};
  PeerGpus gpus{};
  PeerCpus cpus{};
  PeerAdvice advice{};
  PeerReporting reporting{};
};

/// For `plan`: that many ranks which all have the survey's grant. Throws if there can't be so many.
Peers planned_peers(const Scan& scan, int ranks, const CpuSet& pool);

/// For ranks that don't talk. Where they might disagree about a seat, this rank does less, and says
/// so.
Peers peers_from_launcher(const Scan& scan, const Identity& self, const Settings& settings);

/// Also gives the peers that peers_from_offers() will complete.
std::pair<Offer, Peers> make_offer(const Scan& scan, const Identity& self,
                                   const Settings& settings);
/// Compares the ranks' GPUs by identity. `offers[own]` is as make_offer() gave it.
Peers peers_from_offers(Peers peers, const std::vector<Offer>& offers, std::size_t own);

}  // namespace gpuseat
