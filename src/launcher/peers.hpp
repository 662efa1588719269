// Who shares this node, and what each is known to have. Every source gives the same value, so one
// decision serves `plan`, `run`, the library and MPI.
#pragma once

#include <algorithm>

#include "launcher/rank.hpp"
#include "model/fields.hpp"
#include "model/survey.hpp"

namespace gpuseat {

struct Peer {
  int local_rank = 0;
  std::size_t grant = 0;  ///< which of the grants it may take GPUs from
  CpuSet cpus{};          ///< those that it has now; empty if unknown
};

struct Peers {
  /// Each is divided among the ranks that have it.
  std::vector<std::vector<Device>> grants;
  /// Those whose seats this process can work out. They may be fewer than the node has.
  std::vector<Peer> ranks;
  std::optional<std::size_t> own{};  ///< this process, among `ranks`; none in a plan
  std::optional<int> local_size{};
  /// The CPUs that these ranks divide; none if each keeps its own.
  std::optional<CpuSet> pool{};

  /// The CPUs that the launcher gave each local rank, as every rank knows them; else empty.
  std::vector<CpuSet> masks{};
  int asked = 0;  ///< how many CPUs each rank asked its launcher for; 0 if it named no number
  /// Where only this rank's GPUs are known, and no other rank has them: those of all the ranks.
  std::vector<Device> dealt{};
  bool other_nodes = false;  ///< the job has ranks elsewhere too, and may have more there
  bool lists_apart = false;  ///< as in Allotment
  bool cyclic = false;       ///< as in Allotment
  MemoryPolicy memory{};     ///< this rank's

  // For fixes.
  Remedies remedies{};
  bool user_binding = false;
  bool gpus_fixed = false;  ///< the launcher chose each rank's GPUs
  CpuSet pool_on_rebind{};  ///< what --rebind would divide; empty if it would have no effect

  /// No other rank has these GPUs, so that it is known which are shared or idle.
  bool complete = true;
  /// Ranks may follow that are not listed, so rank r takes GPU r mod V.
  bool open_ended = false;
  /// This rank's mask may differ from the other ranks', so nobody else reports its faults.
  bool own_mask = false;
  /// An outer `gpuseat run` has seated this very rank on the one grant.
  bool seated = false;
  Expose default_expose = Expose::own;
  Exports exports{};  ///< for the seat, besides its own
  Findings findings{};
  /// Of those findings, the codes that this rank prints though it is not the node's first.
  std::vector<std::string> own_codes{};

  /// Whether the launcher gave the ranks different CPUs, and said which.
  [[nodiscard]] bool masks_differ() const {
    return std::ranges::adjacent_find(masks, std::not_equal_to()) != masks.end();
  }
};

/// For `plan`: that many ranks which all have the survey's grant. Throws if there can't be so many.
Peers planned_peers(const Survey& survey, int ranks, const CpuSet& pool);

/// For ranks that don't talk. Where they might disagree about a seat, this rank does less, and says
/// so.
Peers peers_from_launcher(const Survey& survey, const Identity& self, const Settings& settings);

/// Also gives the peers that peers_from_offers() will complete.
std::pair<Offer, Peers> make_offer(const Survey& survey, const Identity& self,
                                   const Settings& settings);
/// Compares the ranks' GPUs by identity. `offers[own]` is as make_offer() gave it.
Peers peers_from_offers(Peers peers, const std::vector<Offer>& offers, std::size_t own);

}  // namespace gpuseat
