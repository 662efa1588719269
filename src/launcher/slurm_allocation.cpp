// What srun gave each task of a node.
#include <algorithm>

#include "launcher/overlap.hpp"
#include "launcher/rank.hpp"
#include "launcher/slurm.hpp"

namespace gpuseat::slurm {
namespace {

using List = Allocation::List;

/// Notes the local ranks whose list equals this rank's.
template <typename Key>
void share_among_equals(Allocation& allocation, const std::vector<Key>& lists, int local_rank) {
  allocation.list = List::some_ranks;
  for (std::size_t rank = 0; rank < lists.size(); ++rank) {
    if (lists[rank] == lists.at(static_cast<std::size_t>(local_rank)))
      allocation.sharers.push_back(static_cast<int>(rank));
  }
}

/// For each local rank, which GPUs are near its CPUs: Slurm's "closest". Empty if that fails to
/// explain this rank's own list.
GpuLists closest_gpus(const Launch& launch, const std::vector<CpuSet>& masks) {
  const View& view = launch.scan.view();
  GpuLists lists;
  for (const CpuSet& cpus : masks) {
    auto& list = lists.emplace_back();
    for (std::size_t row = 0; row < view.gpus.size(); ++row) {
      if (view.gpus[row].near_cpus.intersects(cpus)) list.push_back(row);
    }
  }
  const bool explained =
      !lists.empty() && std::ranges::is_permutation(
                            lists[static_cast<std::size_t>(launch.rank.local_rank)], view.grant);
  return explained ? lists : GpuLists{};
}

/// Each local rank's GPUs by a map or by masks. Empty if that fails to explain this rank's own.
GpuLists lists_of(const Launch& launch, const GpuBinding& binding) {
  const View& view = launch.scan.view();
  GpuLists lists;
  for (const auto& mask : binding.masks) {
    const auto numbers = mask.value_or(CpuSet{}).to_vector();
    if (numbers.empty() || numbers.back() >= std::ssize(view.gpus)) return {};
    lists.emplace_back(numbers.begin(), numbers.end());
  }
  if (lists.empty() || lists[static_cast<std::size_t>(launch.rank.local_rank)] != view.grant)
    return {};
  return lists;
}

/// Slurm reports its own binding and a user's masks alike (22.05, 24.11). Its own are all the
/// same, or else of one size and apart, and dealt in rising order or round the sockets.
bool are_slurms_own(const std::vector<CpuSet>& masks) {
  if (std::ranges::count(masks, masks.front()) == std::ssize(masks)) return true;
  const auto sockets = static_cast<std::size_t>(
      std::ranges::is_sorted_until(masks, {}, &CpuSet::first) - masks.begin());
  CpuSet taken;
  for (std::size_t rank = 0; rank < masks.size(); ++rank) {
    if (masks[rank].size() != masks.front().size() || taken.intersects(masks[rank])) return false;
    taken |= masks[rank];
    if (rank < sockets) continue;
    const int first = masks[rank].first();
    const std::size_t next = rank % sockets + 1;
    if (first < masks[rank - sockets].first() || (next < sockets && first > masks[next].first()))
      return false;
  }
  return true;
}

/// The -c that shares out all the node's CPUs, in whole cores. Empty if the ranks have as many.
std::string more_cpus(const Launch& launch, const Allocation& allocation, int size) {
  const Machine& machine = launch.scan.machine;
  const Environment& environment = launch.scan.environment;
  const int threads = machine.cores.empty() ? 1 : machine.cores.front().size();
  int cpus = machine.cpus.size();
  // A job that has the whole node still lacks the cores that the site keeps for itself.
  const auto listed = environment.get("SLURM_JOB_CPUS_PER_NODE");
  const int of_job = parse_number(listed.substr(0, listed.find_first_of("(,"))).value_or(0);
  if (of_job * 4 > cpus * 3) cpus = std::min(cpus, of_job);
  const bool one_thread = contains(environment.get("SLURM_CPU_BIND"), "one_thread") ||
                          environment.get("SLURM_THREADS_PER_CORE") == "1";
  // One -c must fit the node that has the most tasks.
  for (const auto nodes : split(environment.get("SLURM_STEP_TASKS_PER_NODE"), ','))
    size = std::max(size, parse_number(nodes.substr(0, nodes.find('('))).value_or(0));
  const int each = cpus / threads / size * (one_thread ? 1 : threads);
  const int has = parse_number(environment.get("SLURM_CPUS_PER_TASK"))
                      .value_or(allocation.user_binding ? 0 : allocation.requested_cpus);
  if (each <= has) return "";
  return fmt::format(
      "give srun -c {}{}", each,
      of_job < each * size ? " (and sbatch or salloc too, if one made this job)" : "");
}

void follow_cpu_binding(Allocation& allocation, const Launch& launch, int size) {
  const Environment& environment = launch.scan.environment;
  allocation.cpus = is_cpu_bound(environment)
                        ? cpu_masks(environment, size)
                        : std::vector(static_cast<std::size_t>(size), launch.process.cpus);
  allocation.user_binding = has_user_binding(environment) ||
                            (!allocation.cpus.empty() && !are_slurms_own(allocation.cpus));
  for (const CpuSet& cpus : allocation.cpus)
    allocation.pool = allocation.pool.value_or(CpuSet{}) |= cpus;
  if (allocation.user_binding) {
    allocation.launch_fixes.free_cpus = "leave out srun's --cpu-bind";
    // The user's masks show only some of the step's CPUs.
    const auto& cpuset = launch.process.cpuset;
    if (cpuset && parse_number(environment.get("SLURM_CPUS_ON_NODE")) >= cpuset->size())
      allocation.pool = cpuset;
  } else if (is_cpu_bound(environment) && allocation.pool &&
             allocation.cpus.front().size() * size == allocation.pool->size() &&
             allocation.cpus.front() != launch.scan.machine.cpus) {
    allocation.requested_cpus = allocation.cpus.front().size();
  }
  allocation.launch_fixes.more_cpus = more_cpus(launch, allocation, size);
}

void follow_gpu_binding(Allocation& allocation, const Launch& launch, const GpuBinding& binding) {
  using Kind = GpuBinding::Kind;
  const Rank& rank = launch.rank;
  allocation.launch_fixes.free_gpus = "give srun --gpu-bind=none";
  allocation.lists_disjoint = binding.kind == Kind::per_task;
  const std::size_t node_gpus = launch.scan.view().gpus.size();
  // Only then are Slurm's numbers for the other ranks' GPUs those of the node.
  const bool whole_node =
      parse_number<std::size_t>(launch.scan.environment.get("SLURM_GPUS_ON_NODE")) == node_gpus;
  if (whole_node && rank.local_size) allocation.lists = lists_of(launch, binding);
  if (whole_node && binding.kind == Kind::per_task &&
      launch.granted * static_cast<std::size_t>(rank.local_size.value_or(0)) == node_gpus) {
    for (std::size_t row = 0; row < node_gpus; ++row) allocation.assigned.push_back(row);
  }
  if (binding.kind == Kind::per_task || binding.kind == Kind::single || binding.kind == Kind::map) {
    allocation.list = List::this_rank;
    return;
  }
  if (rank.local_size && binding.kind == Kind::masks && !binding.masks.empty() &&
      std::ranges::count(binding.masks, std::optional<CpuSet>{}) == 0) {
    return share_among_equals(allocation, binding.masks, rank.local_rank);
  }
  if (rank.local_size && binding.kind == Kind::closest) {
    const GpuLists lists = closest_gpus(launch, allocation.cpus);
    // A rank whose CPUs span two sockets is given the GPUs of both.
    if (whole_node && std::ranges::count(lists, std::vector<std::size_t>{}) == 0 &&
        overlap_in_part(lists))
      allocation.lists = distribute_gpus(lists);
    if (!lists.empty()) return share_among_equals(allocation, lists, rank.local_rank);
    if (launch.granted == job_gpus(launch.scan.environment)) return;
  }
  allocation.list = List::unknown;
  if (launch.granted < 2) return;
  allocation.findings.push_back(
      {"view-unknown"_code, Severity::warning,
       fmt::format("srun bound this rank to {} GPUs without saying which ranks share them, so it "
                   "takes number {}.",
                   launch.granted, static_cast<std::size_t>(rank.local_rank) % launch.granted),
       "Start it with srun --gpu-bind=none, and gpuseat will divide the node."});
}

}  // namespace

Allocation allocation(const Launch& launch) {
  const Environment& environment = launch.scan.environment;
  const int size = launch.rank.local_size.value_or(launch.rank.local_rank + 1);
  Allocation allocation;
  follow_cpu_binding(allocation, launch, size);
  if (launch.rank.given) return allocation;
  if (const auto binding = gpu_binding(environment, size); binding.kind != GpuBinding::Kind::none) {
    follow_gpu_binding(allocation, launch, binding);
  } else if (const std::size_t job = job_gpus(environment);
             launch.granted == 1 && job != 1 && std::max(job, launch.scan.view().gpus.size()) > 1) {
    allocation.list = List::this_rank;  // something has narrowed the job's several GPUs to this one
  }
  return allocation;
}

}  // namespace gpuseat::slurm
