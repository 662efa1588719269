#include "placement/gpus.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "model/links.hpp"
#include "placement/topology.hpp"

namespace gpuseat {
namespace {

/// A GpuOrder lists GPUs so that those that are close in the machine's topology are adjacent.
struct GpuOrder {
  GpuShare gpus;
  /// `boundaries[i]` grows with the distance between `gpus[i - 1]` and `gpus[i]`. It is 0 if both
  /// are parts of one card.
  std::vector<int> boundaries;
};

/// Sorts the GPUs of `grant` in the order of a depth-first walk through the machine's topology, in
/// which each GPU comes after the last of its local cores.
GpuOrder sort_by_topology(const Machine& machine, const std::vector<Device>& grant) {
  const auto cores = sort_cores(machine, machine.cpus);
  std::vector<std::size_t> end_of_near(grant.size());
  for (std::size_t gpu = 0; gpu < grant.size(); ++gpu) {
    std::size_t& end = end_of_near[gpu] = cores.size();
    while (end > 0 && !grant[gpu].near_cpus.intersects(cores[end - 1].cpus)) --end;
  }
  GpuOrder order{GpuShare(grant.size()), std::vector<int>(grant.size())};
  std::iota(order.gpus.begin(), order.gpus.end(), 0);
  std::ranges::sort(order.gpus, {}, [&](std::size_t at) {
    const Device& gpu = grant[at];
    return std::tuple(end_of_near[at], gpu.near_cpus.size(), gpu.pci.size(),
                      std::string_view(gpu.pci), gpu.partition ? gpu.partition->index : 0, at);
  });

  constexpr int beyond_pci = 100;
  for (std::size_t i = 1; i < grant.size(); ++i) {
    const std::size_t left = order.gpus[i - 1];
    const std::size_t right = order.gpus[i];
    int& strength = order.boundaries[i];
    if (grant[left].pci == grant[right].pci) continue;
    strength = beyond_pci - common_bridges(grant[left].bridges, grant[right].bridges);
    if (grant[left].near_cpus != grant[right].near_cpus && end_of_near[left] > 0) {
      strength += 1 + boundary_between(cores[end_of_near[left] - 1], cores[end_of_near[right] - 1]);
    }
  }
  return order;
}

bool all_linked_alike(const LinkScores& scores) {
  for (std::size_t one = 0; one < scores.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      if (scores[one][other].strength != scores[1][0].strength) return false;
    }
  }
  return true;
}

/// Splits the GPUs of `grant` into groups for `ranks` ranks, keeping well-connected and nearby GPUs
/// together. The groups are sorted by their first GPU.
std::vector<GpuShare> group(const Machine& machine, const std::vector<Device>& grant,
                            std::size_t ranks, std::optional<std::size_t> each) {
  std::vector<GpuShare> groups;
  if (each == 1U || (!each && ranks >= grant.size())) {
    for (std::size_t gpu = 0; gpu < grant.size(); ++gpu) groups.push_back({gpu});
    return groups;
  }
  const GpuOrder order = sort_by_topology(machine, grant);
  const auto sizes = each ? std::vector(std::min(ranks, grant.size() / *each), *each)
                          : cut_evenly(order.boundaries, ranks);
  auto next = order.gpus.begin();
  for (const std::size_t size : sizes) {
    GpuShare& gpus = groups.emplace_back();
    while (gpus.size() < size) gpus.push_back(*next++);
  }
  const bool all_taken = next == order.gpus.end();
  if (!all_taken || (groups.size() > 1 && !machine.links.empty())) {
    const LinkScores scores = link_scores(machine, grant);
    if (!all_taken || !all_linked_alike(scores)) groups = regroup(scores, std::move(groups));
  }
  for (GpuShare& gpus : groups) std::ranges::sort(gpus);
  std::ranges::sort(groups);
  return groups;
}

}  // namespace

LinkScores link_scores(const Machine& machine, const std::vector<Device>& gpus) {
  // Two partitions of one card score higher than any real link, although no driver reports a link
  // between them.
  constexpr std::int64_t within_card = 1'000'000;
  LinkScores scores(gpus.size(), std::vector<LinkScore>(gpus.size()));
  const GpuOrder order = sort_by_topology(machine, gpus);
  for (std::size_t left = 0; left < gpus.size(); ++left) {
    int boundary = 0;
    for (std::size_t right = left + 1; right < gpus.size(); ++right) {
      boundary = std::max(boundary, order.boundaries[right]);
      const std::size_t one = order.gpus[left];
      const std::size_t other = order.gpus[right];
      scores[one][other] = scores[other][one] = {
          boundary == 0 && !gpus[one].pci.empty() ? within_card : 0, -boundary};
    }
  }
  const LinkTable table(machine, gpus);
  for (const auto& [ends, link] : table.all()) {
    // A link of unknown speed counts as 1 MB/s, so that it still scores higher than no link.
    const double mb_per_s = std::clamp(link.gb_per_s.value_or(0) * 1e3, 1.0, 1e9);
    scores[ends.first][ends.second].strength = scores[ends.second][ends.first].strength =
        static_cast<std::int64_t>(mb_per_s);
  }
  return scores;
}

std::vector<GpuShare> share_gpus(const Machine& machine, const std::vector<Device>& grant,
                                 std::size_t ranks, Policy policy,
                                 std::optional<std::size_t> each) {
  std::vector<GpuShare> shares(ranks);
  if (policy == Policy::round_robin) {
    const std::size_t count = each.value_or(1);
    for (std::size_t i = 0; i < ranks * count; ++i) shares[i / count].push_back(i % grant.size());
    return shares;
  }
  if (each > 1U && ranks * *each > grant.size() && grant.size() % *each != 0) {
    // The GPUs do not divide into groups of `*each`, and ranks must share. Assign the GPUs
    // cyclically, because fixed groups would be shared while the leftover GPUs stayed idle.
    const GpuShare order = sort_by_topology(machine, grant).gpus;
    for (std::size_t i = 0; i < ranks * *each; ++i)
      shares[i / *each].push_back(order[i % order.size()]);
    return shares;
  }
  const auto groups = group(machine, grant, ranks, each);
  // MIG slices of one card share its PCIe link and its local cores. So spread the ranks over the
  // cards even if there are fewer ranks than slices.
  const bool spread = ranks > groups.size() || std::ranges::any_of(grant, &Device::mig);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    shares[rank] = groups[spread ? rank * groups.size() / ranks : rank];
  }
  return shares;
}

}  // namespace gpuseat
