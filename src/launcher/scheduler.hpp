// The code outside launcher/ learns about the batch scheduler from this header alone.
#pragma once

#include <array>

#include "base/environment.hpp"

namespace gpuseat {

/// SchedulerJob holds what a process's variables say about the batch job that it runs in.
struct SchedulerJob {
  bool exists = false;
  /// `on_compute_node` is false in a shell that only holds an allocation.
  bool on_compute_node = false;
  /// `requested_no_gpu` is true on a compute node, in a job that requested no GPU.
  bool requested_no_gpu = false;
  /// `binds_gpus_to_tasks` is true if the node has several tasks, each limited to its own GPUs.
  bool binds_gpus_to_tasks = false;
  /// `gpus_on_node` is the number of GPUs that the job has on this node, or 0 if that is unknown.
  std::size_t gpus_on_node = 0;
  std::string_view partition{};
};

SchedulerJob scheduler_job(const Environment& environment);

/// Returns whether the scheduler has bound several of the node's tasks to one GPU.
bool binds_tasks_together(const Environment& environment, int local_size);

/// Scheduler holds the names and commands that findings and records use for the batch scheduler.
struct Scheduler {
  const char* title;
  /// A node belongs to a cluster if `config_variable` is set or one of `config_files` exists.
  const char* config_variable;
  std::array<const char*, 2> config_files;
  /// The first of `job_variables` that is set names the job. The list covers PBS and LSF too.
  std::array<const char*, 3> job_variables;
  const char* restart_count_variable;
  /// A record keeps `recorded_variables`, which are separated by blanks.
  const char* recorded_variables;
  /// The scheduler sets a GPU mask to `no_gpu_mask` where it has no GPU to give.
  const char* no_gpu_mask;
  const char* start_command;
  /// `gpu_option` requests GPUs when it is followed by their number.
  const char* gpu_option;
  const char* label_command;
  // Each of these is the fix of one finding.
  const char* no_gpu_mask_fix;
  const char* find_gpu_node_fix;
  const char* hidden_peers_fix;
  const char* stacked_masks_fix;
};

extern const Scheduler scheduler;

}  // namespace gpuseat
