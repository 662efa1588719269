#include "placement/grouping.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

namespace gpuseat {
namespace {

std::int64_t weakest_of(const LinkScores& scores, const std::vector<GpuShare>& groups) {
  std::int64_t weakest = 1 << 30;
  for (const GpuShare& group : groups) {
    if (group.size() > 1) weakest = std::min(weakest, score_of(scores, group).strength);
  }
  return weakest;
}

std::vector<GpuShare> cut_up(const GpuShare& order, const std::vector<std::size_t>& sizes) {
  std::vector<GpuShare> groups;
  auto next = order.begin();
  for (const std::size_t size : sizes) {
    groups.emplace_back(next, next + static_cast<std::ptrdiff_t>(size));
    next += static_cast<std::ptrdiff_t>(size);
  }
  return groups;
}

TEST(Grouping, EqualsASearchOfAllOrders) {
  std::mt19937 random(14);  // NOLINT(*-msc*): a fixed seed makes the test repeatable.
  const std::vector<std::vector<std::size_t>> shapes{{2},       {3},       {2, 2}, {3, 3},
                                                     {2, 2, 2}, {3, 2, 2}, {4, 3}, {2, 2, 1, 1, 1}};
  for (int round = 0; round < 32; ++round) {
    GpuShare order(7);
    std::iota(order.begin(), order.end(), 0);
    LinkScores scores(7, std::vector<LinkScore>(7));
    for (std::size_t one = 0; one < 7; ++one) {
      for (std::size_t other = 0; other < one; ++other)
        scores[one][other] = scores[other][one] = {static_cast<int>(random() % 2 * (random() % 4)),
                                                   -static_cast<int>(random() % 3)};
    }
    const auto& sizes = shapes[round % shapes.size()];
    const auto found = regroup(scores, cut_up(order, sizes));
    std::int64_t best = weakest_of(scores, cut_up(order, sizes));
    while (std::ranges::next_permutation(order).found)
      best = std::max(best, weakest_of(scores, cut_up(order, sizes)));
    EXPECT_EQ(weakest_of(scores, found), best) << round;
    std::set<std::size_t> used;
    for (const GpuShare& group : found) used.insert(group.begin(), group.end());
    EXPECT_EQ(used.size(), std::reduce(sizes.begin(), sizes.end())) << round;
  }
}

TEST(Grouping, FindsScatteredHivesAmongMany) {
  GpuShare order(64);
  std::iota(order.begin(), order.end(), 0);
  LinkScores scores(64, std::vector<LinkScore>(64));
  for (std::size_t one = 0; one < 64; ++one) {
    for (std::size_t other = 0; other < 64; ++other)
      scores[one][other].strength = one != other && one % 8 == other % 8 ? 1 : 0;
  }
  for (const auto& [count, size] :
       {std::pair<std::size_t, std::size_t>{32, 2}, {16, 4}, {8, 8}, {2, 5}, {4, 6}, {3, 3}}) {
    const auto groups = regroup(scores, cut_up(order, std::vector(count, size)));
    EXPECT_EQ(weakest_of(scores, groups), size * (size - 1) / 2);
  }
}

}  // namespace
}  // namespace gpuseat
