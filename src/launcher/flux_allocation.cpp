// This file works out which GPUs and CPUs Flux gave each task of a node. It predicts the work of
// the job shell's affinity.c and gpubind.c, and uses a prediction only if it is right for this
// rank.
#include <algorithm>

#include "base/cpu_text.hpp"
#include "launcher/flux.hpp"
#include "launcher/overlap.hpp"
#include "launcher/rank.hpp"

namespace gpuseat::flux {
namespace {

using List = Allocation::List;

/// Returns whether a value of cpu-affinity or gpu-affinity gives each task a part of its own.
bool binds_each_task(std::string_view option) {
  return contains(option, "per-task") || contains(option, "map:");
}

/// Returns each task's CPUs or GPUs under an option such as "map:0-3;4-7". A short list is
/// repeated. The result is empty for any other option, and for an entry that can't be parsed.
std::vector<CpuSet> mapped_sets(std::string_view option, int tasks) {
  const auto at = option.find("map:");
  if (at == std::string_view::npos) return {};
  const auto entries = split(option.substr(at + 4), ';');
  std::vector<CpuSet> sets;
  while (!entries.empty() && std::ssize(sets) < tasks) {
    const auto set = parse_cpu_list_or_masks(entries[sets.size() % entries.size()]);
    if (!set || set->empty()) return {};
    sets.push_back(*set);
  }
  return sets;
}

/// Returns the first CPU of the socket or NUMA node, among `parts`, that holds `core`.
int first_cpu_around(const std::vector<CpuSet>& parts, const CpuSet& core) {
  return (expand_to_whole(parts, core) |= core).first();
}

/// Returns the cores of `pool` in hwloc's order: by socket, then by NUMA node, then by number.
std::vector<CpuSet> cores_in_order(const Machine& machine, const CpuSet& pool) {
  std::vector<CpuSet> numa;
  for (const NumaNode& node : machine.numa_nodes) numa.push_back(node.cpus);
  std::vector<std::pair<std::array<int, 3>, CpuSet>> keyed;
  for (const CpuSet& core : machine.cores) {
    if (!core.intersects(pool)) continue;
    keyed.emplace_back(std::array{first_cpu_around(machine.packages, core),
                                  first_cpu_around(numa, core), core.first()},
                       core & pool);
  }
  std::ranges::sort(keyed);
  std::vector<CpuSet> cores;
  for (const auto& [key, core] : keyed) cores.push_back(core);
  return cores;
}

/// Returns each task's CPUs under cpu-affinity=per-task, which calls hwloc_distrib() on the cores.
/// A task starts at the core that holds its even share's first CPU, and keeps the following cores
/// at which no task starts.
std::vector<CpuSet> distributed_cpus(const Machine& machine, const CpuSet& pool, int tasks) {
  std::vector<CpuSet> sets;
  std::int64_t counted_cpus = 0;
  for (const CpuSet& core : cores_in_order(machine, pool)) {
    counted_cpus += core.size();
    const auto started =
        static_cast<std::size_t>((counted_cpus * tasks + pool.size() - 1) / pool.size());
    if (started == sets.size()) sets.back() |= core;
    sets.resize(started, core);
  }
  return sets;
}

/// Returns each task's GPU ids under gpu-affinity=per-task, which leaves any remainder unused.
std::vector<CpuSet> distributed_gpus(const NodeShare& share) {
  const auto ids = share.gpus.to_vector();
  std::vector<CpuSet> sets(static_cast<std::size_t>(share.tasks));
  const std::size_t each = ids.size() / sets.size();
  for (std::size_t at = 0; at < each * sets.size(); ++at) sets[at / each].insert(ids[at]);
  return sets;
}

/// Returns the GPUs that each task sees if its mask holds its set of `ids`. The result is empty if
/// a task would see none, or if this rank would not see the GPUs that it really has.
GpuLists gpus_under_masks(const Launch& launch, const std::vector<CpuSet>& ids) {
  const Scan& scan = launch.scan;
  if (scan.view().masks.empty()) return {};
  GpuLists lists;
  for (const CpuSet& set : ids) {
    lists.push_back(gpus_with_ids(scan, set));
    if (lists.back().empty()) return {};
  }
  const auto own = static_cast<std::size_t>(launch.rank.local_rank);
  return own < lists.size() && lists[own] == scan.view().grant ? lists : GpuLists{};
}

/// Returns the job's CPUs on this node, or nothing if no process in sight is bound to just those.
/// The job shell is, unless cpu-affinity=off or mpibind has left it all the CPUs of a shared node.
std::optional<CpuSet> job_cpus(const Launch& launch, const NodeShare& share) {
  const auto& shell = launch.process.daemon;
  const CpuSet cpus = (shell ? shell->cpus : launch.process.cpus) & launch.scan.machine.cpus;
  const int cores = count_cores(launch.scan.machine, cpus);
  const bool right = shell ? cores > 0 && cores <= share.cores : cores == share.cores;
  return right ? std::optional(cpus) : std::nullopt;
}

/// Fills in the CPUs of `allocation`. If `may_predict` is false, a binding of this rank is kept and
/// the other ranks' CPUs stay unknown.
void follow_cpu_affinity(Allocation& allocation, const Launch& launch, const NodeShare& share,
                         bool may_predict) {
  const Machine& machine = launch.scan.machine;
  const CpuSet own = launch.process.cpus & machine.cpus;
  allocation.pool = job_cpus(launch, share);
  if (binds_each_task(share.cpu_affinity))
    allocation.launch_fixes.unbind_cpus = "give flux run -o cpu-affinity=on";
  if (!share.exclusive && share.cores < std::ssize(machine.cores))
    allocation.launch_fixes.more_cpus = "ask flux run for whole nodes, with -N and --exclusive";
  if (!allocation.pool) return;

  if (!allocation.user_binding) {
    allocation.cpus.assign(static_cast<std::size_t>(share.tasks), own);
    if (share.cores_per_task <= share.cores / share.tasks)
      allocation.requested_cpus =
          share.cores_per_task * (own.size() / std::max(1, count_cores(machine, own)));
    return;
  }
  if (!may_predict) return;
  auto sets = mapped_sets(share.cpu_affinity, share.tasks);
  if (sets.empty()) sets = distributed_cpus(machine, *allocation.pool, share.tasks);
  if (std::ssize(sets) == share.tasks && launch.rank.local_rank < share.tasks &&
      sets[static_cast<std::size_t>(launch.rank.local_rank)] == own)
    allocation.cpus = sets;
}

/// Warns if the lists that Flux gave the tasks leave some of the job's GPUs without a task.
void review_lists(Allocation& allocation, const std::vector<CpuSet>& ids, const NodeShare& share) {
  CpuSet idle = share.gpus;
  for (const CpuSet& set : ids) idle = without(idle, set);
  if (idle.empty()) return;
  allocation.findings.push_back(
      {"idle-gpu"_code, Severity::warning,
       fmt::format("Flux's gpu-affinity option gives no task {} of the job's {} on this node.",
                   idle.size(), counted(static_cast<std::size_t>(share.gpus.size()), "GPU")),
       "Give flux run -o gpu-affinity=on, so that gpuseat divides all the GPUs."});
}

/// Fills in the GPUs of `allocation`, for a rank that was given only some of the job's GPUs.
void follow_gpu_affinity(Allocation& allocation, const Launch& launch, const NodeShare& share,
                         bool may_predict) {
  auto ids = mapped_sets(share.gpu_affinity, share.tasks);
  if (ids.empty()) ids = distributed_gpus(share);
  const GpuLists lists = may_predict ? gpus_under_masks(launch, ids) : GpuLists{};
  if (lists.empty() && launch.granted > 1 && !allocation.user_binding) {
    // If a script has given every rank the list that Flux would give the first, that rank can't
    // notice. The second one then prints the warning.
    if (launch.rank.local_rank == 1 &&
        gpus_with_ids(launch.scan, ids.front()) == launch.scan.view().grant)
      allocation.own_codes.emplace_back("view-unknown"_code);
    return follow_narrowed_mask(allocation, launch);
  }
  allocation.list = List::this_rank;
  allocation.binds_gpus = true;
  if (lists.empty()) return;
  allocation.launch_fixes.unbind_gpus = allocation.launch_fixes.share_gpus =
      "give flux run -o gpu-affinity=on";
  if (launch.rank.given) return;
  allocation.lists = lists;
  review_lists(allocation, ids, share);
}

Allocation allocation_without_share(const Launch& launch, const std::optional<NodeShare>& share) {
  Allocation allocation = allocation_by_resource_set(launch);
  if (!share || launch.rank.local_size == 1) return allocation;
  allocation.findings.push_back(
      {"launcher-query-failed"_code, Severity::warning,
       fmt::format("Flux did not tell what this job has on this node: {}. The ranks may keep their "
                   "CPUs, and some GPUs may stay idle.",
                   escaped(share->failure)),
       query_fix(share->failure)});
  return allocation;
}

}  // namespace

Allocation allocation(const Launch& launch) {
  const auto share = node_share(launch.scan.environment);
  if (!share || !share->failure.empty()) return allocation_without_share(launch, share);
  const auto& shell = launch.process.daemon;
  const bool bound_cpus = shell ? shell->cpus != launch.process.cpus : !job_cpus(launch, *share);
  const bool bound_gpus = std::cmp_less(launch.granted, share->gpus.size());
  // A rank that has both its own CPUs and its own GPUs, without an option that says so, was placed
  // by another plugin such as mpibind. Flux's own rules then say nothing about the other ranks.
  const bool placed_by_other = bound_cpus && bound_gpus && !binds_each_task(share->cpu_affinity) &&
                               !binds_each_task(share->gpu_affinity);
  Allocation allocation{.user_binding = bound_cpus || binds_each_task(share->cpu_affinity)};
  follow_cpu_affinity(allocation, launch, *share, !placed_by_other);
  if (bound_gpus || contains(share->gpu_affinity, "map:"))
    follow_gpu_affinity(allocation, launch, *share, !placed_by_other);
  return allocation;
}

}  // namespace gpuseat::flux
