// Ranks with the same near CPUs form a team, and cores near the same teams form a zone. Which team
// gets how much of which zone is a small flow problem, whatever the numbers of ranks and cores.
#include "placement/cores.hpp"

#include <algorithm>
#include <deque>
#include <map>

namespace gpuseat {
namespace {

using Indices = std::vector<std::size_t>;

class Matching {
 public:
  Matching(const std::vector<Core>& cores, const std::vector<CpuSet>& near) {
    std::map<CpuSet, std::size_t> team_of_near;
    for (std::size_t rank = 0; rank < near.size(); ++rank) {
      const auto [team, fresh] = team_of_near.try_emplace(near[rank], teams_.size());
      if (fresh) teams_.push_back({near[rank], {}, {}});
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
      const auto [zone, fresh] = zone_of_teams.try_emplace(close, zones_.size());
      if (fresh) {
        for (const std::size_t team : close) teams_[team].zones.push_back(zones_.size());
        zones_.emplace_back();
      }
      zones_[zone->second].cores.push_back(core);
    }
    count_.resize(near.size());
  }

  /// Gives each rank one more near core, round after round, which is max-min fair. Ranks stop at
  /// `cap`, and all stop after `budget` cores.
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

  /// The cores of each rank. With `recut`, a team's longer runs move to suit the boundaries.
  [[nodiscard]] std::vector<Indices> deal(const std::vector<Core>& cores, bool recut) const {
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
  struct Team {
    CpuSet near;
    Indices ranks;
    Indices zones;
    bool full = false;
  };
  struct Zone {
    Indices cores;
    std::map<std::size_t, std::size_t> given;  // by team
    std::size_t taken = 0;
  };

  /// One more core for a team. If its zones are taken, other teams move over (an augmenting path).
  bool grow(std::size_t start) {
    struct Step {
      std::size_t team;
      std::size_t leaves;  // the zone that it gives up to the step before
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

/// Every core goes to a rank, evenly, and as many as can be to a rank that they are near.
std::vector<Indices> share_all(const std::vector<Core>& cores, const std::vector<CpuSet>& near) {
  const std::size_t share = cores.size() / near.size();
  std::size_t spare = cores.size() % near.size();
  Matching matching(cores, near);
  matching.fill(share, cores.size());
  matching.fill(share + 1, spare);
  auto of_rank = matching.deal(cores, false);

  spare -= static_cast<std::size_t>(std::ranges::count(matching.counts(), share + 1));
  Indices wanted;
  for (const Indices& own : of_rank) {
    const bool extra = own.size() <= share && spare > 0;
    wanted.push_back(std::max(own.size(), extra ? share + 1 : share));
    if (extra) --spare;
  }
  // Far cores come from the GPU's own package where they can.
  std::map<int, CpuSet> packages;
  for (const Core& core : cores) packages[core.package] |= core.cpus;
  const auto used = used_cores(of_rank, cores.size());
  std::map<int, std::deque<std::size_t>> left;  // by package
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

/// More ranks than cores: each core stands in the line once for each rank that it will carry.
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

/// Near cores were forced, and left some ranks without: they share a near core, or else the cores
/// that nobody has, or else any.
void seat_the_starved(std::vector<Indices>& of_rank, const std::vector<Core>& cores,
                      const std::vector<CpuSet>& near) {
  const auto used = used_cores(of_rank, cores.size());
  Indices stranded;
  for (std::size_t rank = 0; rank < near.size(); ++rank) {
    if (!of_rank[rank].empty()) continue;
    Indices close;
    for (std::size_t core = 0; core < cores.size(); ++core) {
      if (near[rank].includes(cores[core].cpus)) close.push_back(core);
    }
    if (close.empty()) {
      stranded.push_back(rank);
    } else {
      of_rank[rank] = {close[rank % close.size()]};
    }
  }
  if (stranded.empty()) return;
  Indices left;
  const bool all_used = std::ranges::count(used, false) == 0;
  for (std::size_t core = 0; core < cores.size(); ++core) {
    if (all_used || !used[core]) left.push_back(core);
  }
  const std::size_t deals = std::max(left.size(), stranded.size());
  for (std::size_t i = 0; i < deals; ++i) {
    of_rank[stranded[i * stranded.size() / deals]].push_back(left[i * left.size() / deals]);
  }
}

}  // namespace

CoreShares share_cores(const std::vector<Core>& cores, const std::vector<CpuSet>& near,
                       Cores wish) {
  CoreShares shares;
  std::vector<Indices> of_rank;
  if (wish != Cores::all) {
    Matching matching(cores, near);
    matching.fill(cores.size(), cores.size());
    const std::size_t enough = std::max<std::size_t>(1, cores.size() / near.size() / 2);
    if (wish == Cores::near || std::ranges::min(matching.counts()) >= enough) {
      of_rank = matching.deal(cores, true);
      seat_the_starved(of_rank, cores, near);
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
