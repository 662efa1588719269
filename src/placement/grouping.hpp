// Splits GPUs into groups whose weakest is as well linked as can be.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace gpuseat {

/// What holds a pair or a group of GPUs together. Larger is better, and strength comes first.
struct LinkScore {
  std::int64_t strength = 0;  ///< of the direct links, in MB/s
  std::int64_t nearness = 0;  ///< in the machine's tree; 0 or less

  auto operator<=>(const LinkScore&) const = default;  // NOLINT(modernize-use-nullptr): clang 14
  LinkScore operator+(const LinkScore& other) const {
    return {strength + other.strength, nearness + other.nearness};
  }
  LinkScore operator-(const LinkScore& other) const {
    return {strength - other.strength, nearness - other.nearness};
  }
};

/// For each pair; a GPU has none with itself.
using LinkScores = std::vector<std::vector<LinkScore>>;
/// Positions in a grant.
using GpuShare = std::vector<std::size_t>;

LinkScore score_of(const LinkScores& scores, const GpuShare& group);

/// The best groups of the same sizes as `groups`, which differ by at most one. First the weakest
/// counts, then the sum. They stay as they are unless others are better. Exact up to 16 GPUs.
std::vector<GpuShare> regroup(const LinkScores& scores, std::vector<GpuShare> groups);

}  // namespace gpuseat
