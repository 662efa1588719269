// These functions split GPUs into groups so that the worst-connected group is as well connected as
// possible.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace gpuseat {

/// A LinkScore rates how well a pair or a group of GPUs is connected. A larger score is better.
/// `strength` is compared first, and `nearness` breaks ties.
struct LinkScore {
  /// `strength` is the total bandwidth of the direct GPU-to-GPU links, in MB/s.
  std::int64_t strength = 0;
  /// `nearness` is the negated distance between the GPUs in the PCI and CPU topology, so at most 0.
  std::int64_t nearness = 0;

  auto operator<=>(const LinkScore&) const = default;  // NOLINT(modernize-use-nullptr): clang 14
  LinkScore operator+(const LinkScore& other) const {
    return {strength + other.strength, nearness + other.nearness};
  }
  LinkScore operator-(const LinkScore& other) const {
    return {strength - other.strength, nearness - other.nearness};
  }
};

/// LinkScores is a symmetric matrix with a score for each pair of GPUs. Its diagonal is zero.
using LinkScores = std::vector<std::vector<LinkScore>>;
/// A GpuShare names some GPUs, such as one rank's, by their positions in a list of GPUs.
using GpuShare = std::vector<std::size_t>;

/// Returns the sum of the scores of all pairs of GPUs in `group`.
LinkScore score_of(const LinkScores& scores, const GpuShare& group);

/// Returns the best-connected groups of GPUs that have the same sizes as `groups`. The sizes may
/// differ by at most one. Groupings are compared by their weakest group, and then by the sum of all
/// scores. `groups` is returned unchanged unless another grouping is better. The search is exact
/// for up to 16 GPUs, and heuristic beyond.
std::vector<GpuShare> regroup(const LinkScores& scores, std::vector<GpuShare> groups);

}  // namespace gpuseat
