#include "model/nics.hpp"

#include <algorithm>

#include "model/links.hpp"

namespace gpuseat {

int nearness(const Machine& machine, const Device& gpu, const Nic& nic) {
  const auto holds_both = [&](const CpuSet& cpus) {
    return cpus.intersects(gpu.near_cpus) && cpus.intersects(nic.near_cpus);
  };
  const std::array levels{std::ranges::any_of(machine.packages, holds_both),
                          std::ranges::any_of(machine.numa_nodes, holds_both, &NumaNode::cpus),
                          gpu.near_cpus.intersects(nic.near_cpus), gpu.near_cpus == nic.near_cpus};
  return static_cast<int>(std::ranges::count(levels, true)) +
         common_bridges(gpu.bridges, nic.bridges);
}

NicChooser::NicChooser(const Machine& machine) : machine_(machine) {
  if (machine.nics.empty()) return;
  const auto preference = [](const Nic& nic) {
    // Rank Slingshot above other RDMA NICs, because a Slingshot node's management port has RDMA
    // too.
    return std::tuple(nic.kind != NicKind::ethernet, nic.up, nic.kind == NicKind::slingshot);
  };
  const auto best = preference(std::ranges::max(machine.nics, {}, preference));
  for (const Nic& nic : machine.nics) {
    if (preference(nic) == best) nics_.push_back(&nic);
  }
  std::ranges::sort(nics_, {},
                    [](const Nic* nic) { return std::pair(nic->name.size(), nic->name); });
  use_counts_.resize(nics_.size());
}

const Nic* NicChooser::choose(const Device& gpu) {
  if (nics_.empty()) return nullptr;
  if (nearest_.empty() || gpu.id != last_gpu_) {
    last_gpu_ = gpu.id;
    int best = -1;
    for (std::size_t i = 0; i < nics_.size(); ++i) {
      const int score = nearness(machine_, gpu, *nics_[i]);
      if (score > best) nearest_.clear();
      if (score >= best) nearest_.push_back(i);
      best = std::max(best, score);
    }
  }
  const std::size_t chosen =
      std::ranges::min(nearest_, {}, [this](auto i) { return use_counts_[i]; });
  ++use_counts_[chosen];
  return nics_[chosen];
}

}  // namespace gpuseat
