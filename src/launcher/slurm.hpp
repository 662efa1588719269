// These functions interpret Slurm's environment variables. They were checked against Slurm 22.05
// and 24.11.
#pragma once

#include <optional>
#include <vector>

#include "launcher/allocation.hpp"
#include "launcher/scheduler.hpp"

namespace gpuseat::slurm {

/// Describes the Slurm job that the process runs in, if there is one.
SchedulerJob scheduler_job(const Environment& environment);
/// Returns whether the process runs in a job step that srun started. A batch script and salloc's
/// shell also have Slurm's rank variables, but they are not in such a step.
bool in_step(const Environment& environment);
/// Returns whether `process` is the task that slurmstepd started, and not a descendant of it.
bool is_parent(const Environment& environment, const Process& process);
/// Returns the number of the job step's tasks on this node, if the variables show it.
std::optional<int> local_size(const Environment& environment);
/// Returns whether the process is on a compute node, in a job that requested no GPU.
bool granted_no_gpu(const Environment& environment);
/// Returns the number of GPUs that SLURM_STEP_GPUS lists.
std::size_t step_gpus(const Environment& environment);
/// Returns the number of GPUs that the job has on this node, or 0 if the variables do not show it.
std::size_t job_gpus(const Environment& environment);

/// Returns the number of GPUs that the job step has on this node, or 0 if the variables do not show
/// it. Under --gpu-bind, a task may have been given only some of them.
std::size_t gpus_on_node(const Environment& environment);
/// Returns a warning if the process can use `gpus`, although Slurm has granted fewer GPUs or none.
Findings check_grant(const Environment& environment, const std::vector<Device>& gpus);

/// Returns the node-wide indices of the job step's GPUs, on a node that has `node_gpus` GPUs.
std::vector<std::size_t> granted_numbers(const Environment& environment, std::size_t node_gpus);

/// A GpuBinding is the parsed value of srun's --gpu-bind option.
struct GpuBinding {
  enum class Kind { none, per_task, single, closest, map, masks };
  Kind kind = Kind::none;
  /// `masks` holds each local rank's GPU numbers if `kind` is `map` or `masks`. The CpuSet serves
  /// as a plain set of integers, and an entry that cannot be parsed is unset.
  std::vector<std::optional<CpuSet>> masks{};
};
GpuBinding gpu_binding(const Environment& environment, int local_size);

/// Returns the CPUs that srun bound each local rank to. The result is empty if srun bound no ranks
/// or did not export their CPUs.
std::vector<CpuSet> cpu_masks(const Environment& environment, int local_size);

/// Works out which GPUs and CPUs srun gave the tasks of this node.
Allocation allocation(const Launch& launch);

}  // namespace gpuseat::slurm
