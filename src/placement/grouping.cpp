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
/// A group of one GPU needs no link, so it gets this strength and is never the weakest group.
constexpr std::int64_t max_strength = std::numeric_limits<std::int64_t>::max();

using Grouping = std::vector<GpuShare>;

/// Returns the strength of the weakest group and the sum of all groups' scores. Larger is better.
std::pair<std::int64_t, LinkScore> quality_of(const LinkScores& scores, const Grouping& groups) {
  std::pair quality(max_strength, LinkScore());
  for (const GpuShare& group : groups) {
    const LinkScore score = score_of(scores, group);
    if (group.size() > 1) quality.first = std::min(quality.first, score.strength);
    quality.second = quality.second + score;
  }
  return quality;
}

/// EveryGrouping finds the best grouping of GPUs by an exhaustive, memoised search over bit sets.
/// At each step, the lowest remaining GPU either starts a group or stays unused, so the same
/// subproblems recur often.
class EveryGrouping {
 public:
  EveryGrouping(const LinkScores& scores, const Grouping& groups)
      : score_of_set_(std::size_t{1} << scores.size()) {
    for (unsigned set = 1; set < score_of_set_.size(); ++set) {
      const unsigned others = set & (set - 1);
      score_of_set_[set] = score_of_set_[others];
      for (unsigned rest = others; rest != 0; rest &= rest - 1)
        score_of_set_[set] =
            score_of_set_[set] + scores[std::countr_zero(set)][std::countr_zero(rest)];
    }
    small_ = static_cast<int>(std::ranges::min(groups, {}, &GpuShare::size).size());
    start_.gpus = static_cast<unsigned>(score_of_set_.size() - 1);
    for (const GpuShare& group : groups)
      ++(std::ssize(group) == small_ ? start_.small : start_.large);
  }

  Grouping best() {
    min_strength_ = solve(start_).score.strength;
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
  /// A Rest is a subproblem: split the bit set `gpus` into `small` groups of `small_` GPUs and
  /// `large` groups of one GPU more.
  struct Rest {
    unsigned gpus = 0;
    int small = 0;
    int large = 0;
  };
  struct Move {
    /// `score.strength` is negative if the remaining GPUs can't be grouped.
    LinkScore score{-1, 0};
    /// `group` is the bit set of the next group's GPUs, or 0 to leave the lowest remaining GPU
    /// unused.
    unsigned group = 0;
  };

  [[nodiscard]] Rest after(Rest rest, unsigned set) const {
    if (set != 0) --(std::popcount(set) == small_ ? rest.small : rest.large);
    rest.gpus &= set != 0 ? ~set : rest.gpus - 1;
    return rest;
  }

  /// Returns the best next group for the GPUs in `rest`. While `min_strength_` is unset, it
  /// maximises the strength of the weakest group. Afterwards it maximises the sum of the scores,
  /// and allows no group weaker than `min_strength_`.
  Move solve(const Rest& rest) {
    if (rest.small + rest.large == 0) return {{min_strength_ ? 0 : max_strength, 0}};
    const unsigned key = rest.gpus | static_cast<unsigned>(rest.small * 32 + rest.large)
                                         << exact_up_to;
    if (const auto known = solved_.find(key); known != solved_.end()) return known->second;
    Move best;
    const unsigned others = rest.gpus & (rest.gpus - 1);
    if (rest.small > 0) extend(rest, rest.gpus ^ others, others, small_ - 1, best);
    if (rest.large > 0) extend(rest, rest.gpus ^ others, others, small_, best);
    if (std::popcount(others) >= rest.small * small_ + rest.large * (small_ + 1)) {
      if (const LinkScore idle = solve(after(rest, 0)).score; idle > best.score) best = {idle, 0};
    }
    return solved_[key] = best;
  }

  /// Tries every group that consists of the GPUs in `set` and `more` of the GPUs in `candidates`,
  /// and updates `best` if one is better.
  void extend(const Rest& rest, unsigned set, unsigned candidates, int more, Move& best) {
    while (more > 0 && std::popcount(candidates) >= more) {
      const unsigned later = candidates & (candidates - 1);
      extend(rest, set | (candidates ^ later), later, more - 1, best);
      candidates = later;
    }
    const std::int64_t strength =
        std::has_single_bit(set) ? max_strength : score_of_set_[set].strength;
    if (more > 0 || strength < min_strength_.value_or(best.score.strength +
                                                      (best.score.strength < max_strength ? 1 : 0)))
      return;
    const LinkScore others = solve(after(rest, set)).score;
    const LinkScore whole = min_strength_ ? others + score_of_set_[set]
                                          : LinkScore{std::min(strength, others.strength), 0};
    if (others.strength >= 0 && whole > best.score) best = {whole, set};
  }

  std::vector<LinkScore> score_of_set_;
  int small_ = 0;
  Rest start_;
  std::optional<std::int64_t> min_strength_;
  std::unordered_map<unsigned, Move> solved_;
};

/// Builds a group of `size` GPUs. It starts with `seed`, and repeatedly adds the GPU from `left`
/// that is best connected to the group so far.
GpuShare grow_from(const LinkScores& scores, std::size_t seed, GpuShare left, std::size_t size) {
  GpuShare group{seed};
  std::vector<LinkScore> score_to_group(scores.size());
  while (group.size() < size) {
    std::erase(left, group.back());
    for (const std::size_t gpu : left)
      score_to_group[gpu] = score_to_group[gpu] + scores[group.back()][gpu];
    group.push_back(
        std::ranges::max(left, {}, [&](std::size_t gpu) { return score_to_group[gpu]; }));
  }
  return group;
}

/// Replaces each of `groups` in turn with the best group of the same size that a greedy search
/// finds among the GPUs not yet taken.
Grouping grow_greedily(const LinkScores& scores, Grouping groups) {
  constexpr std::size_t most_seeds = 64;
  GpuShare left(scores.size());
  for (std::size_t gpu = 0; gpu < left.size(); ++gpu) left[gpu] = gpu;
  for (GpuShare& group : groups) {
    LinkScore best{-1, 0};
    for (std::size_t seed = 0; seed < left.size();
         seed += (left.size() + most_seeds - 1) / most_seeds) {
      GpuShare grown = grow_from(scores, left[seed], left, group.size());
      if (const LinkScore score = score_of(scores, grown); score > best) {
        best = score;
        group = std::move(grown);
      }
    }
    std::erase_if(left, [&](std::size_t gpu) { return std::ranges::count(group, gpu) > 0; });
  }
  return groups;
}

/// Swaps pairs of GPUs between groups, or with unused GPUs, for as long as a swap improves the
/// weaker of the two groups or, on a tie, the sum of their scores.
Grouping swap_while_better(const LinkScores& scores, Grouping groups) {
  const std::size_t idle = groups.size();
  std::vector<std::size_t> group_of(scores.size(), idle);
  // `score_to_group[g][i]` is the sum of the link scores between GPU i and the members of group g.
  std::vector score_to_group(idle + 1, std::vector<LinkScore>(scores.size()));
  std::vector<LinkScore> whole;
  for (std::size_t group = 0; group < idle; ++group) {
    whole.push_back(score_of(scores, groups[group]));
    for (const std::size_t member : groups[group]) {
      group_of[member] = group;
      for (std::size_t gpu = 0; gpu < scores.size(); ++gpu)
        score_to_group[group][gpu] = score_to_group[group][gpu] + scores[gpu][member];
    }
  }
  whole.emplace_back();
  const auto try_swap = [&](std::size_t one, std::size_t other) {
    const std::size_t ours = group_of[one];
    const std::size_t theirs = group_of[other];
    if (ours == theirs || ours == idle) return false;
    const auto quality = [&](const LinkScore& our, const LinkScore& their) {
      const bool alone = theirs == idle || groups[theirs].size() == 1;
      return std::pair(std::min(groups[ours].size() == 1 ? max_strength : our.strength,
                                alone ? max_strength : their.strength),
                       our + their);
    };
    const LinkScore our =
        whole[ours] - score_to_group[ours][one] + score_to_group[ours][other] - scores[one][other];
    const LinkScore their = theirs == idle ? LinkScore()
                                           : whole[theirs] - score_to_group[theirs][other] +
                                                 score_to_group[theirs][one] - scores[one][other];
    if (quality(our, their) <= quality(whole[ours], whole[theirs])) return false;
    whole[ours] = our;
    whole[theirs] = their;
    for (std::size_t gpu = 0; gpu < scores.size(); ++gpu) {
      score_to_group[ours][gpu] = score_to_group[ours][gpu] - scores[gpu][one] + scores[gpu][other];
      score_to_group[theirs][gpu] =
          score_to_group[theirs][gpu] - scores[gpu][other] + scores[gpu][one];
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
  LinkScore score;
  for (std::size_t one = 0; one < group.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other)
      score = score + scores[group[one]][group[other]];
  }
  return score;
}

std::vector<GpuShare> regroup(const LinkScores& scores, std::vector<GpuShare> groups) {
  const auto consider = [&](Grouping other) {
    if (quality_of(scores, other) > quality_of(scores, groups)) groups = std::move(other);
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
