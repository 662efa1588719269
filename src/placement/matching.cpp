#include "placement/matching.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace gpuseat {
namespace {

using Costs = std::vector<std::vector<std::int64_t>>;

/// Scores how close `cpus` is to each CPU set in `near`. Having any CPU in common counts most, then
/// the fraction of `cpus` in common, then a common socket. Each criterion is weighted to exceed the
/// sum of the lesser ones over all the ranks of a node.
std::vector<std::int64_t> nearness_to(const Machine& machine, const CpuSet& cpus,
                                      const std::vector<CpuSet>& near) {
  const CpuSet package = expand_to_whole(machine.packages, cpus);
  std::vector<std::int64_t> scores(near.size());
  for (std::size_t at = 0; at < near.size(); ++at) {
    if (at > 0 && near[at] == near[at - 1]) {
      scores[at] = scores[at - 1];
    } else if (near[at].intersects(cpus)) {
      scores[at] = (std::int64_t{1} << 18U) + 2 + 64 * (near[at] & cpus).size() / cpus.size();
    } else {
      scores[at] = near[at].intersects(package) ? 1 : 0;
    }
  }
  return scores;
}

/// Returns the column of each row in a minimum-cost assignment. It uses the Hungarian method with
/// shortest augmenting paths, and internally numbers rows and columns from 1.
std::vector<std::size_t> cheapest_assignment(const Costs& costs) {
  constexpr auto infinity = std::numeric_limits<std::int64_t>::max();
  const std::size_t columns = costs.front().size() + 1;
  std::vector<std::int64_t> row_price(costs.size() + 1);
  std::vector<std::int64_t> column_price(columns);
  std::vector<std::size_t> row_of(columns);
  for (std::size_t row = 1; row <= costs.size(); ++row) {
    std::vector<std::int64_t> slack(columns, infinity);
    std::vector<std::size_t> before(columns);
    std::vector<char> reached(columns);
    std::size_t column = 0;
    for (row_of[0] = row; row_of[column] != 0;) {
      reached[column] = 1;
      const std::size_t from = row_of[column];
      std::size_t next = 0;
      for (std::size_t to = 1; to < columns; ++to) {
        if (reached[to] != 0) continue;
        const std::int64_t cost = costs[from - 1][to - 1] - row_price[from] - column_price[to];
        if (cost < slack[to]) before[to] = column;
        slack[to] = std::min(slack[to], cost);
        if (next == 0 || slack[to] < slack[next]) next = to;
      }
      const std::int64_t step = slack[next];
      for (std::size_t each = 0; each < columns; ++each) {
        if (reached[each] == 0) {
          slack[each] -= step;
        } else {
          row_price[row_of[each]] += step;
          column_price[each] -= step;
        }
      }
      column = next;
    }
    for (; column != 0; column = before[column]) row_of[column] = row_of[before[column]];
  }
  std::vector<std::size_t> column_of(costs.size());
  for (std::size_t column = 1; column < columns; ++column) {
    if (row_of[column] != 0) column_of[row_of[column] - 1] = column - 1;
  }
  return column_of;
}

}  // namespace

std::vector<std::size_t> match(const Machine& machine, const std::vector<CpuSet>& masks,
                               const std::vector<CpuSet>& near) {
  constexpr std::int64_t above_any_shift = std::int64_t{1} << 30U;
  Costs costs;
  bool in_order = true;
  for (std::int64_t row = 0; row < std::ssize(masks); ++row) {
    auto& line = costs.emplace_back(nearness_to(machine, masks[row], near));
    const std::int64_t best = std::ranges::max(line);
    in_order = in_order && line[row] == best;
    for (std::int64_t column = 0; column < std::ssize(line); ++column)
      line[column] = (best - line[column]) * above_any_shift + (row - column) * (row - column);
  }
  if (!in_order) return cheapest_assignment(costs);
  std::vector<std::size_t> same(masks.size());
  std::iota(same.begin(), same.end(), 0);
  return same;
}

std::vector<CpuSet> in_rising_order(std::vector<CpuSet> near) {
  std::ranges::stable_sort(near, {}, &CpuSet::first);
  return near;
}

NearestPlace nearest_place(const Machine& machine, const CpuSet& cpus, std::size_t rank,
                           const std::vector<CpuSet>& near, bool cyclic) {
  const auto scores = nearness_to(machine, cpus, near);
  const std::int64_t best = std::ranges::max(scores);
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at < near.size(); ++at) {
    if (scores[at] == best) places.push_back(at);
  }
  const CpuSet& own = near[places.front()];
  const auto rising = in_rising_order(near);
  const auto start = static_cast<std::size_t>(std::ranges::find(rising, own) - rising.begin());
  const std::size_t teams = near.size() / places.size();
  const std::size_t in_blocks = rank % places.size();
  const std::size_t round_robin = rank / teams % places.size();
  const bool fits_blocks = rank % near.size() - in_blocks == start;
  const bool fits_round = rank % teams * places.size() == start;
  if (fits_blocks != fits_round) return {places[fits_blocks ? in_blocks : round_robin]};

  // If the rank has only some of the cores local to its GPU, the position of its cores among them
  // shows how many other ranks are bound before it.
  const int cores = count_cores(machine, cpus);
  if (cores == 0 || cores >= count_cores(machine, own))
    return {places[fits_round && cyclic ? round_robin : in_blocks]};
  const auto slot = static_cast<std::size_t>(
      std::ranges::count_if(
          machine.cores,
          [&](const CpuSet& core) { return own.intersects(core) && core.first() < cpus.first(); }) /
      cores);
  if (!fits_blocks) return {places[in_blocks], places.size() > 1 && slot >= places.size()};
  return {places[slot == round_robin || slot < in_blocks ? round_robin : in_blocks]};
}

}  // namespace gpuseat
