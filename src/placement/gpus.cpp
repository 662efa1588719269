#include "placement/gpus.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/text.hpp"
#include "model/links.hpp"
#include "placement/topology.hpp"

namespace gpuseat {
namespace {

struct Line {
  GpuShare gpus;
  std::vector<int> boundaries;
};

/// The grant in the order of a walk through the machine's tree, where a GPU comes after the last of
/// its near cores.
Line line_up_gpus(const Machine& machine, const std::vector<Device>& grant) {
  const auto cores = sort_cores(machine, machine.cpus);
  std::vector<std::size_t> end_of_near(grant.size());
  for (std::size_t gpu = 0; gpu < grant.size(); ++gpu) {
    std::size_t& end = end_of_near[gpu] = cores.size();
    while (end > 0 && !grant[gpu].near_cpus.intersects(cores[end - 1].cpus)) --end;
  }
  Line line{GpuShare(grant.size()), std::vector<int>(grant.size())};
  std::iota(line.gpus.begin(), line.gpus.end(), 0);
  std::ranges::sort(line.gpus, {}, [&](std::size_t at) {
    const Device& gpu = grant[at];
    return std::tuple(end_of_near[at], gpu.near_cpus.size(), gpu.pci.size(),
                      std::string_view(gpu.pci), gpu.partition ? gpu.partition->index : 0, at);
  });

  constexpr int beyond_pci = 100;
  for (std::size_t i = 1; i < grant.size(); ++i) {
    const std::size_t left = line.gpus[i - 1];
    const std::size_t right = line.gpus[i];
    int& strength = line.boundaries[i];
    if (grant[left].pci == grant[right].pci) continue;
    strength = beyond_pci - common_bridges(grant[left].bridges, grant[right].bridges);
    if (grant[left].near_cpus != grant[right].near_cpus && end_of_near[left] > 0) {
      strength += 1 + boundary_between(cores[end_of_near[left] - 1], cores[end_of_near[right] - 1]);
    }
  }
  return line;
}

bool all_linked_alike(const LinkScores& scores) {
  for (std::size_t one = 0; one < scores.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      if (scores[one][other].strength != scores[1][0].strength) return false;
    }
  }
  return true;
}

/// Well linked groups of neighbours, in the order of their first GPUs.
std::vector<GpuShare> group(const Machine& machine, const std::vector<Device>& grant,
                            std::size_t ranks, std::optional<std::size_t> each) {
  std::vector<GpuShare> groups;
  if (each == 1U || (!each && ranks >= grant.size())) {
    for (std::size_t gpu = 0; gpu < grant.size(); ++gpu) groups.push_back({gpu});
    return groups;
  }
  const Line line = line_up_gpus(machine, grant);
  const auto sizes = each ? std::vector(std::min(ranks, grant.size() / *each), *each)
                          : cut_evenly(line.boundaries, ranks);
  auto next = line.gpus.begin();
  for (const std::size_t size : sizes) {
    GpuShare& gpus = groups.emplace_back();
    while (gpus.size() < size) gpus.push_back(*next++);
  }
  const bool all_taken = next == line.gpus.end();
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
  // The parts of one card are closer than any link, though no driver lists that as one.
  constexpr std::int64_t within_card = 1'000'000;
  LinkScores scores(gpus.size(), std::vector<LinkScore>(gpus.size()));
  const Line line = line_up_gpus(machine, gpus);
  for (std::size_t left = 0; left < gpus.size(); ++left) {
    int boundary = 0;
    for (std::size_t right = left + 1; right < gpus.size(); ++right) {
      boundary = std::max(boundary, line.boundaries[right]);
      const std::size_t one = line.gpus[left];
      const std::size_t other = line.gpus[right];
      scores[one][other] = scores[other][one] = {
          boundary == 0 && !gpus[one].pci.empty() ? within_card : 0, -boundary};
    }
  }
  const LinkTable table(machine, gpus);
  for (const auto& [ends, link] : table.all()) {
    // A link of unknown speed still beats none.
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
    // Whole groups would be shared while the GPUs that are left over stood idle.
    const GpuShare line = line_up_gpus(machine, grant).gpus;
    for (std::size_t i = 0; i < ranks * *each; ++i)
      shares[i / *each].push_back(line[i % line.size()]);
    return shares;
  }
  const auto groups = group(machine, grant, ranks, each);
  // A card's slices share its link and its cores, so few ranks spread over the cards.
  const bool spread = ranks > groups.size() || std::ranges::any_of(grant, &Device::mig);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    shares[rank] = groups[spread ? rank * groups.size() / ranks : rank];
  }
  return shares;
}

}  // namespace gpuseat
