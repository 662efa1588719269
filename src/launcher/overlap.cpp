#include "launcher/overlap.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace gpuseat {
namespace {

using RanksOnGpus = std::map<std::size_t, std::vector<std::size_t>>;

/// Places `rank` on a GPU of its list that has fewer than `capacity` ranks, moving other ranks if
/// necessary (an augmenting path). Returns false if that is impossible.
bool place(std::size_t rank, const GpuLists& lists, std::size_t capacity, RanksOnGpus& ranks_on,
           std::set<std::size_t>& tried) {
  for (const std::size_t gpu : lists[rank]) {
    if (ranks_on[gpu].size() >= capacity) continue;
    ranks_on[gpu].push_back(rank);
    return true;
  }
  for (const std::size_t gpu : lists[rank]) {
    if (!tried.insert(gpu).second) continue;
    for (std::size_t& holder : ranks_on[gpu]) {
      if (!place(holder, lists, capacity, ranks_on, tried)) continue;
      holder = rank;
      return true;
    }
  }
  return false;
}

}  // namespace

bool overlap_in_part(const GpuLists& lists) {
  std::set<std::set<std::size_t>> distinct;
  for (const auto& list : lists) distinct.emplace(list.begin(), list.end());
  std::set<std::size_t> seen;
  return std::ranges::any_of(distinct, [&](const auto& list) {
    return std::ranges::any_of(list, [&](std::size_t gpu) { return !seen.insert(gpu).second; });
  });
}

GpuLists one_each(const GpuLists& lists) {
  std::vector<std::size_t> waiting(lists.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  RanksOnGpus ranks_on;
  for (std::size_t capacity = 1; !waiting.empty(); ++capacity) {
    std::erase_if(waiting, [&](std::size_t rank) {
      std::set<std::size_t> tried;
      return place(rank, lists, capacity, ranks_on, tried);
    });
  }
  GpuLists kept(lists.size());
  for (const auto& [gpu, ranks] : ranks_on) {
    for (const std::size_t rank : ranks) kept[rank] = {gpu};
  }
  return kept;
}

GpuLists distribute_gpus(const GpuLists& lists) {
  GpuLists assigned = one_each(lists);
  std::map<std::size_t, int> load;
  for (const auto& list : assigned) ++load[list.front()];
  for (bool grew = true; grew;) {
    grew = false;
    for (std::size_t rank = 0; rank < lists.size(); ++rank) {
      const auto idle =
          std::ranges::find_if(lists[rank], [&](std::size_t gpu) { return load[gpu] == 0; });
      if (idle == lists[rank].end() || load[assigned[rank].front()] > 1) continue;
      assigned[rank].push_back(*idle);
      load[*idle] = 1;
      grew = true;
    }
  }
  for (auto& list : assigned) std::ranges::sort(list);
  return assigned;
}

}  // namespace gpuseat
