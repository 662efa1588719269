// This file divides cores among ranks. Ranks whose GPUs have the same local CPUs form a team. Cores
// that are local to the same teams form a zone. Assigning the zones' cores to teams is then a flow
// problem, which stays small however many ranks and cores there are.
#include "placement/cores.hpp"

#include <algorithm>
#include <deque>
#include <map>

namespace gpuseat {
namespace {

using Indices = std::vector<std::size_t>;

/// A Matching assigns to each rank only cores that are local to the rank's GPUs.
class Matching {
 public:
  Matching(const std::vector<Core>& cores, const std::vector<CpuSet>& near) {
    std::map<CpuSet, std::size_t> team_of_near;
    for (std::size_t rank = 0; rank < near.size(); ++rank) {
      const auto [team, inserted] = team_of_near.try_emplace(near[rank], teams_.size());
      if (inserted) teams_.push_back({near[rank], {}, {}});
      teams_[team->second].ranks.push_back(rank);
      team_of_rank_.push_back(team->second);
    }
    std::map<Indices, std::size_t> zone_of_teams;
    Indices close;
    for (std::size_t core = 0; core < cores.size(); ++core) {
      close.clear();
      for (std::size_t team = 0; team < teams_.size(); ++team) {
        if (teams_[team].near.includes(cores[core].cpus)) close.push_back(team);
      }
      const auto [zone, inserted] = zone_of_teams.try_emplace(close, zones_.size());
      if (inserted) {
        for (const std::size_t team : close) teams_[team].zones.push_back(zones_.size());
        zones_.emplace_back();
      }
      zones_[zone->second].cores.push_back(core);
    }
    count_.resize(near.size());
  }

  /// Assigns each rank one more core local to its GPUs in each round, which is max-min fair. No
  /// rank gets more than `cap` cores in total, and this call assigns at most `budget` cores.
  void fill(std::size_t cap, std::size_t budget) {
    for (bool grew = true; grew;) {
      grew = false;
      for (std::size_t rank = 0; rank < count_.size() && budget > 0; ++rank) {
        Team& team = teams_[team_of_rank_[rank]];
        if (count_[rank] >= cap || team.full) continue;
        team.full = !grow(team_of_rank_[rank]);
        if (team.full) continue;
        ++count_[rank];
        --budget;
        grew = true;
      }
    }
  }

  [[nodiscard]] const Indices& counts() const { return count_; }

  /// Returns each rank's cores, as positions in `cores`. If `recut` is true, ranks with the same
  /// local CPUs may swap core counts, so that their ranges end at cache, NUMA or socket boundaries.
  [[nodiscard]] std::vector<Indices> assign(const std::vector<Core>& cores, bool recut) const {
    std::vector<Indices> of_team(teams_.size());
    for (const Zone& zone : zones_) {
      auto next = zone.cores.begin();
      for (const auto& [team, count] : zone.given) {
        for (std::size_t i = 0; i < count; ++i) of_team[team].push_back(*next++);
      }
    }
    std::vector<Indices> of_rank(count_.size());
    for (std::size_t team = 0; team < teams_.size(); ++team) {
      Indices& line = of_team[team];
      std::ranges::sort(line);
      std::vector<int> boundaries(line.size());
      for (std::size_t i = 1; i < line.size(); ++i) {
        boundaries[i] = boundary_between(cores[line[i - 1]], cores[line[i]]);
      }
      const Indices& ranks = teams_[team].ranks;
      const Indices sizes = cut_evenly(boundaries, ranks.size());
      auto next = line.begin();
      for (std::size_t i = 0; i < ranks.size(); ++i) {
        const std::size_t size = recut ? sizes[i] : count_[ranks[i]];
        while (of_rank[ranks[i]].size() < size) of_rank[ranks[i]].push_back(*next++);
      }
    }
    return of_rank;
  }

 private:
  /// A Team holds the ranks whose GPUs are near the same CPUs.
  struct Team {
    CpuSet near;
    Indices ranks;
    Indices zones;
    bool full = false;
  };
  /// A Zone holds the cores that are near the GPUs of the same ranks.
  struct Zone {
    Indices cores;
    /// `given[t]` counts how many of `cores` are assigned to the group of ranks `teams_[t]`.
    std::map<std::size_t, std::size_t> given;
    std::size_t taken = 0;
  };

  /// Assigns one more core to the group of ranks `teams_[start]`, and returns whether it could. If
  /// all its local cores are taken, other groups move to free cores (an augmenting path).
  bool grow(std::size_t start) {
    struct Step {
      std::size_t team;
      /// `leaves` is the index of the zone in which `team` hands one core to the previous step's
      /// team.
      std::size_t leaves;
      std::size_t before;
    };
    std::vector<Step> steps{{start, 0, 0}};
    std::vector<bool> reached(teams_.size());
    reached[start] = true;
    for (std::size_t at = 0; at < steps.size(); ++at) {
      const Indices& zones = teams_[steps[at].team].zones;
      const auto free = std::ranges::find_if(
          zones, [this](auto zone) { return zones_[zone].taken < zones_[zone].cores.size(); });
      if (free != zones.end()) {
        ++zones_[*free].taken;
        ++zones_[*free].given[steps[at].team];
        for (Step step = steps[at]; step.team != start; step = steps[step.before]) {
          --zones_[step.leaves].given[step.team];
          ++zones_[step.leaves].given[steps[step.before].team];
        }
        return true;
      }
      for (const std::size_t zone : zones) {
        for (const auto& [holder, count] : zones_[zone].given) {
          if (count == 0 || reached[holder]) continue;
          reached[holder] = true;
          steps.push_back({holder, zone, at});
        }
      }
    }
    return false;
  }

  std::vector<Team> teams_;
  std::vector<Zone> zones_;
  Indices team_of_rank_;
  Indices count_;
};

std::vector<bool> used_cores(const std::vector<Indices>& of_rank, std::size_t cores) {
  std::vector<bool> used(cores);
  for (const Indices& own : of_rank) {
    for (const std::size_t core : own) used[core] = true;
  }
  return used;
}

/// Divides all the cores evenly among the ranks, and returns each rank's positions in `cores`. As
/// many cores as possible go to a rank whose GPUs they are local to.
std::vector<Indices> share_all(const std::vector<Core>& cores, const std::vector<CpuSet>& near) {
  const std::size_t share = cores.size() / near.size();
  std::size_t spare = cores.size() % near.size();
  Matching matching(cores, near);
  matching.fill(share, cores.size());
  matching.fill(share + 1, spare);
  auto of_rank = matching.assign(cores, false);

  spare -= static_cast<std::size_t>(std::ranges::count(matching.counts(), share + 1));
  Indices wanted;
  for (const Indices& own : of_rank) {
    const bool extra = own.size() <= share && spare > 0;
    wanted.push_back(std::max(own.size(), extra ? share + 1 : share));
    if (extra) --spare;
  }
  // A rank that has too few cores local to its GPU first takes others from that GPU's CPU socket.
  std::map<int, CpuSet> packages;
  for (const Core& core : cores) packages[core.package] |= core.cpus;
  const auto used = used_cores(of_rank, cores.size());
  std::map<int, std::deque<std::size_t>> left;  // `left` lists the unassigned cores of each socket.
  for (std::size_t core = 0; core < cores.size(); ++core) {
    if (!used[core]) left[cores[core].package].push_back(core);
  }
  for (const bool anywhere : {false, true}) {
    for (std::size_t rank = 0; rank < near.size(); ++rank) {
      for (auto& [package, queue] : left) {
        if (!anywhere && !packages[package].intersects(near[rank])) continue;
        for (; !queue.empty() && of_rank[rank].size() < wanted[rank]; queue.pop_front())
          of_rank[rank].push_back(queue.front());
      }
    }
  }
  return of_rank;
}

/// Assigns one core to each rank where there are more ranks than cores. Each core is listed once
/// for every rank that will run on it, and that longer list is divided.
std::vector<Indices> share_too_few(const std::vector<Core>& cores,
                                   const std::vector<CpuSet>& near) {
  std::vector<Core> slots;
  Indices core_of_slot;
  for (std::size_t slot = 0; slot < near.size(); ++slot) {
    core_of_slot.push_back(slot * cores.size() / near.size());
    slots.push_back(cores[core_of_slot.back()]);
  }
  auto of_rank = share_all(slots, near);
  for (Indices& own : of_rank) own.front() = core_of_slot[own.front()];
  return of_rank;
}

/// Gives cores to the ranks that --cores near left without any. Such a rank shares a core local to
/// its GPUs if there is one. Otherwise it gets unassigned cores, or as a last resort any cores.
void assign_to_coreless_ranks(std::vector<Indices>& of_rank, const std::vector<Core>& cores,
                              const std::vector<CpuSet>& near) {
  const auto used = used_cores(of_rank, cores.size());
  Indices without_near_core;
  for (std::size_t rank = 0; rank < near.size(); ++rank) {
    if (!of_rank[rank].empty()) continue;
    Indices close;
    for (std::size_t core = 0; core < cores.size(); ++core) {
      if (near[rank].includes(cores[core].cpus)) close.push_back(core);
    }
    if (close.empty()) {
      without_near_core.push_back(rank);
    } else {
      of_rank[rank] = {close[rank % close.size()]};
    }
  }
  if (without_near_core.empty()) return;
  Indices left;
  const bool all_used = std::ranges::count(used, false) == 0;
  for (std::size_t core = 0; core < cores.size(); ++core) {
    if (all_used || !used[core]) left.push_back(core);
  }
  const std::size_t pairs = std::max(left.size(), without_near_core.size());
  for (std::size_t i = 0; i < pairs; ++i) {
    of_rank[without_near_core[i * without_near_core.size() / pairs]].push_back(
        left[i * left.size() / pairs]);
  }
}

}  // namespace

CoreShares share_cores(const std::vector<Core>& cores, const std::vector<CpuSet>& near,
                       Cores mode) {
  CoreShares shares;
  std::vector<Indices> of_rank;
  if (mode != Cores::all) {
    Matching matching(cores, near);
    matching.fill(cores.size(), cores.size());
    const std::size_t enough = std::max<std::size_t>(1, cores.size() / near.size() / 2);
    if (mode == Cores::near || std::ranges::min(matching.counts()) >= enough) {
      of_rank = matching.assign(cores, true);
      assign_to_coreless_ranks(of_rank, cores, near);
    }
  }
  if (of_rank.empty()) {
    shares.kind = Cores::all;
    of_rank = cores.size() < near.size() ? share_too_few(cores, near) : share_all(cores, near);
  }

  std::size_t assigned = 0;
  for (const Indices& own : of_rank) {
    CpuSet& cpus = shares.cpus.emplace_back();
    for (const std::size_t core : own) cpus |= cores[core].cpus;
    assigned += own.size();
  }
  shares.unused = static_cast<int>(std::ranges::count(used_cores(of_rank, cores.size()), false));
  shares.shared = assigned + static_cast<std::size_t>(shares.unused) > cores.size();
  return shares;
}

}  // namespace gpuseat
