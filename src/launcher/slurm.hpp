// What Slurm's variables say. Checked against Slurm 22.05 and 24.11.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/allocation.hpp"

namespace gpuseat::slurm {

/// A batch script or an allocation's shell has rank variables too, but is not in a step.
bool in_step(const Environment& environment);
bool is_parent(const Environment& environment, const Process& process);
std::optional<int> local_size(const Environment& environment);
/// On a compute node, in a job that asked for no GPU.
bool granted_no_gpu(const Environment& environment);
std::size_t step_gpus(const Environment& environment);
/// How many GPUs the job has on a node, as far as the variables tell; 0 if they don't.
std::size_t job_gpus(const Environment& environment);

/// The node-wide numbers of the step's GPUs on a node that has `node_gpus`.
std::vector<std::size_t> granted_numbers(const Environment& environment, std::size_t node_gpus);

struct GpuBinding {
  enum class Kind { none, per_task, single, closest, map, masks };
  Kind kind = Kind::none;
  std::vector<std::optional<CpuSet>> masks{};  ///< of a map or of masks, one for each local rank
};
GpuBinding gpu_binding(const Environment& environment, int local_size);

/// The CPUs that srun gave each local rank. Empty if it bound none, or did not say.
std::vector<CpuSet> cpu_masks(const Environment& environment, int local_size);
bool is_cpu_bound(const Environment& environment);
bool has_user_binding(const Environment& environment);

Allocation allocation(const Launch& launch);

}  // namespace gpuseat::slurm
