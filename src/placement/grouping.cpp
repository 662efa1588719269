#include "placement/grouping.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>
#include <unordered_map>
#include <utility>

namespace gpuseat {
namespace {

constexpr std::size_t exact_up_to = 16;
/// A GPU on its own needs no link, so it is never the weakest group.
constexpr std::int64_t unbeatable = std::numeric_limits<std::int64_t>::max();

using Grouping = std::vector<GpuShare>;

std::pair<std::int64_t, LinkScore> merit_of(const LinkScores& scores, const Grouping& groups) {
  std::pair merit(unbeatable, LinkScore());
  for (const GpuShare& group : groups) {
    const LinkScore bond = score_of(scores, group);
    if (group.size() > 1) merit.first = std::min(merit.first, bond.strength);
    merit.second = merit.second + bond;
  }
  return merit;
}

/// Tries every grouping. The lowest GPU that is left either founds a group or stays idle, so the
/// same rest comes up often, and is solved once.
class EveryGrouping {
 public:
  EveryGrouping(const LinkScores& scores, const Grouping& groups)
      : of_set_(std::size_t{1} << scores.size()) {
    for (unsigned set = 1; set < of_set_.size(); ++set) {
      const unsigned others = set & (set - 1);
      of_set_[set] = of_set_[others];
      for (unsigned rest = others; rest != 0; rest &= rest - 1)
        of_set_[set] = of_set_[set] + scores[std::countr_zero(set)][std::countr_zero(rest)];
    }
    small_ = static_cast<int>(std::ranges::min(groups, {}, &GpuShare::size).size());
    start_.gpus = static_cast<unsigned>(of_set_.size() - 1);
    for (const GpuShare& group : groups)
      ++(std::ssize(group) == small_ ? start_.small : start_.large);
  }

  Grouping best() {
    least_ = solve(start_).bond.strength;
    solved_.clear();
    Grouping groups;
    for (Rest rest = start_; rest.small + rest.large > 0;) {
      const unsigned set = solve(rest).group;
      if (set != 0) groups.emplace_back();
      for (unsigned bits = set; bits != 0; bits &= bits - 1)
        groups.back().push_back(static_cast<std::size_t>(std::countr_zero(bits)));
      rest = after(rest, set);
    }
    return groups;
  }

 private:
  struct Rest {
    unsigned gpus = 0;
    int small = 0;  // how many groups of each size are still to be made
    int large = 0;
  };
  struct Move {
    LinkScore bond{-1, 0};  // below 0 if there is no way
    unsigned group = 0;     // 0 leaves the lowest GPU idle
  };

  [[nodiscard]] Rest after(Rest rest, unsigned set) const {
    if (set != 0) --(std::popcount(set) == small_ ? rest.small : rest.large);
    rest.gpus &= set != 0 ? ~set : rest.gpus - 1;
    return rest;
  }

  /// The strongest weakest group; or, once that is known, the best sum that has no weaker one.
  Move solve(const Rest& rest) {
    if (rest.small + rest.large == 0) return {{least_ ? 0 : unbeatable, 0}};
    const unsigned key = rest.gpus | static_cast<unsigned>(rest.small * 32 + rest.large)
                                         << exact_up_to;
    if (const auto known = solved_.find(key); known != solved_.end()) return known->second;
    Move best;
    const unsigned others = rest.gpus & (rest.gpus - 1);
    if (rest.small > 0) extend(rest, rest.gpus ^ others, others, small_ - 1, best);
    if (rest.large > 0) extend(rest, rest.gpus ^ others, others, small_, best);
    if (std::popcount(others) >= rest.small * small_ + rest.large * (small_ + 1)) {
      if (const LinkScore idle = solve(after(rest, 0)).bond; idle > best.bond) best = {idle, 0};
    }
    return solved_[key] = best;
  }

  /// Tries `set` with each choice of `more` of the candidates.
  void extend(const Rest& rest, unsigned set, unsigned candidates, int more, Move& best) {
    while (more > 0 && std::popcount(candidates) >= more) {
      const unsigned later = candidates & (candidates - 1);
      extend(rest, set | (candidates ^ later), later, more - 1, best);
      candidates = later;
    }
    const std::int64_t strength = std::has_single_bit(set) ? unbeatable : of_set_[set].strength;
    if (more > 0 ||
        strength < least_.value_or(best.bond.strength + (best.bond.strength < unbeatable ? 1 : 0)))
      return;
    const LinkScore others = solve(after(rest, set)).bond;
    const LinkScore whole =
        least_ ? others + of_set_[set] : LinkScore{std::min(strength, others.strength), 0};
    if (others.strength >= 0 && whole > best.bond) best = {whole, set};
  }

  std::vector<LinkScore> of_set_;
  int small_ = 0;
  Rest start_;
  std::optional<std::int64_t> least_;
  std::unordered_map<unsigned, Move> solved_;
};

/// From `seed`, with whichever GPU adds most each time.
GpuShare grow_from(const LinkScores& scores, std::size_t seed, GpuShare left, std::size_t size) {
  GpuShare group{seed};
  std::vector<LinkScore> pull(scores.size());
  while (group.size() < size) {
    std::erase(left, group.back());
    for (const std::size_t gpu : left) pull[gpu] = pull[gpu] + scores[group.back()][gpu];
    group.push_back(std::ranges::max(left, {}, [&](std::size_t gpu) { return pull[gpu]; }));
  }
  return group;
}

/// Each group in turn is the best that grows from any of the GPUs that are left.
Grouping grow_greedily(const LinkScores& scores, Grouping groups) {
  constexpr std::size_t most_seeds = 64;
  GpuShare left(scores.size());
  for (std::size_t gpu = 0; gpu < left.size(); ++gpu) left[gpu] = gpu;
  for (GpuShare& group : groups) {
    LinkScore best{-1, 0};
    for (std::size_t seed = 0; seed < left.size();
         seed += (left.size() + most_seeds - 1) / most_seeds) {
      GpuShare grown = grow_from(scores, left[seed], left, group.size());
      if (const LinkScore bond = score_of(scores, grown); bond > best) {
        best = bond;
        group = std::move(grown);
      }
    }
    std::erase_if(left, [&](std::size_t gpu) { return std::ranges::count(group, gpu) > 0; });
  }
  return groups;
}

/// Swaps two GPUs at a time, while that betters the weaker of their groups or else their sum.
Grouping swap_while_better(const LinkScores& scores, Grouping groups) {
  const std::size_t idle = groups.size();
  std::vector<std::size_t> group_of(scores.size(), idle);
  std::vector pull(idle + 1, std::vector<LinkScore>(scores.size()));  // of each group on each GPU
  std::vector<LinkScore> whole;
  for (std::size_t group = 0; group < idle; ++group) {
    whole.push_back(score_of(scores, groups[group]));
    for (const std::size_t member : groups[group]) {
      group_of[member] = group;
      for (std::size_t gpu = 0; gpu < scores.size(); ++gpu)
        pull[group][gpu] = pull[group][gpu] + scores[gpu][member];
    }
  }
  whole.emplace_back();
  const auto try_swap = [&](std::size_t one, std::size_t other) {
    const std::size_t ours = group_of[one];
    const std::size_t theirs = group_of[other];
    if (ours == theirs || ours == idle) return false;
    const auto merit = [&](const LinkScore& our, const LinkScore& their) {
      const bool alone = theirs == idle || groups[theirs].size() == 1;
      return std::pair(std::min(groups[ours].size() == 1 ? unbeatable : our.strength,
                                alone ? unbeatable : their.strength),
                       our + their);
    };
    const LinkScore our = whole[ours] - pull[ours][one] + pull[ours][other] - scores[one][other];
    const LinkScore their = theirs == idle ? LinkScore()
                                           : whole[theirs] - pull[theirs][other] +
                                                 pull[theirs][one] - scores[one][other];
    if (merit(our, their) <= merit(whole[ours], whole[theirs])) return false;
    whole[ours] = our;
    whole[theirs] = their;
    for (std::size_t gpu = 0; gpu < scores.size(); ++gpu) {
      pull[ours][gpu] = pull[ours][gpu] - scores[gpu][one] + scores[gpu][other];
      pull[theirs][gpu] = pull[theirs][gpu] - scores[gpu][other] + scores[gpu][one];
    }
    std::swap(group_of[one], group_of[other]);
    return true;
  };
  for (bool swapped = true; std::exchange(swapped, false);) {
    for (std::size_t one = 0; one < scores.size(); ++one) {
      for (std::size_t other = 0; other < scores.size(); ++other)
        swapped = try_swap(one, other) || swapped;
    }
  }
  for (GpuShare& group : groups) group.clear();
  for (std::size_t gpu = 0; gpu < scores.size(); ++gpu) {
    if (group_of[gpu] != idle) groups[group_of[gpu]].push_back(gpu);
  }
  return groups;
}

}  // namespace

LinkScore score_of(const LinkScores& scores, const GpuShare& group) {
  LinkScore bond;
  for (std::size_t one = 0; one < group.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other)
      bond = bond + scores[group[one]][group[other]];
  }
  return bond;
}

std::vector<GpuShare> regroup(const LinkScores& scores, std::vector<GpuShare> groups) {
  const auto consider = [&](Grouping other) {
    if (merit_of(scores, other) > merit_of(scores, groups)) groups = std::move(other);
  };
  if (scores.size() <= exact_up_to) {
    consider(EveryGrouping(scores, groups).best());
  } else {
    consider(swap_while_better(scores, groups));
    consider(swap_while_better(scores, grow_greedily(scores, groups)));
  }
  return groups;
}

}  // namespace gpuseat
