#include "placement/topology.hpp"

#include <algorithm>

namespace gpuseat {
namespace {

struct Domain {
  int size = 0;
  int first = -1;
};

/// Returns a table, indexed by CPU number, that describes the first of `sets` that contains each
/// CPU. Only the CPUs in `pool` are counted.
std::vector<Domain> domain_of_cpu(const std::vector<CpuSet>& sets, const CpuSet& pool,
                                  std::size_t cpu_count) {
  std::vector<Domain> domains(cpu_count);
  for (const CpuSet& set : sets) {
    const auto cpus = (set & pool).to_vector();
    for (const int cpu : cpus) {
      if (domains[cpu].size == 0) domains[cpu] = {static_cast<int>(cpus.size()), cpus.front()};
    }
  }
  return domains;
}

}  // namespace

std::vector<Core> sort_cores(const Machine& machine, const CpuSet& pool) {
  if (pool.empty()) return {};
  const auto cpu_count = static_cast<std::size_t>(pool.to_vector().back()) + 1;
  std::vector<CpuSet> numa;
  for (const NumaNode& node : machine.numa_nodes) numa.push_back(node.cpus);
  const auto packages = domain_of_cpu(machine.packages, pool, cpu_count);
  const auto nodes = domain_of_cpu(numa, pool, cpu_count);
  const auto caches = domain_of_cpu(machine.l3_caches, pool, cpu_count);

  std::vector<Core> cores;
  cores.reserve(machine.cores.size());
  for (const CpuSet& threads : machine.cores) {
    Core core{threads & pool, {}};
    if (core.cpus.empty()) continue;
    const int cpu = core.cpus.first();
    // Sort the socket, NUMA node and L3 cache by size, because their nesting varies: a NUMA node
    // can contain several sockets, and an L3 cache several NUMA nodes.
    std::array domains{packages[cpu], nodes[cpu], caches[cpu]};
    std::ranges::sort(domains, std::greater{}, &Domain::size);
    std::ranges::transform(domains, core.domains.begin(), &Domain::first);
    core.package = packages[cpu].first;
    cores.push_back(std::move(core));
  }
  std::ranges::sort(cores, {},
                    [](const Core& core) { return std::pair(core.domains, core.cpus.first()); });
  return cores;
}

int boundary_between(const Core& left, const Core& right) {
  const auto differs = std::ranges::mismatch(left.domains, right.domains).in1;
  return static_cast<int>(left.domains.end() - differs);
}

std::vector<std::size_t> cut_evenly(const std::vector<int>& boundaries, std::size_t parts) {
  const std::size_t base = boundaries.size() / parts;
  std::size_t longer = boundaries.size() % parts;
  std::vector<std::size_t> sizes;
  for (std::size_t start = 0; sizes.size() < parts; start += sizes.back()) {
    const bool must = longer == parts - sizes.size();
    const bool take =
        must ||
        (longer > 0 && (base == 0 || boundaries[start + base + 1] >= boundaries[start + base]));
    sizes.push_back(take ? base + 1 : base);
    if (take) --longer;
  }
  return sizes;
}

}  // namespace gpuseat
