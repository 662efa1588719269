// This header is the only way in which code outside src/launcher learns about the batch scheduler.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/environment.hpp"
#include "base/findings.hpp"
#include "model/known_message.hpp"
#include "model/scan.hpp"

namespace gpuseat {

/// SchedulerAdvice holds the words in which a message refers to the user's scheduler.
struct SchedulerAdvice {
  /// `title` is the scheduler's name as messages print it.
  const char* title;
  /// `start_command` is the command that starts a program on the nodes of a job.
  const char* start_command;
  /// `gpu_option` is the scheduler's flag that requests GPUs. The number of GPUs is appended to it.
  const char* gpu_option;
  /// `no_gpu_mask` is the value that the scheduler puts in a variable such as CUDA_VISIBLE_DEVICES
  /// when it has no GPU to give.
  const char* no_gpu_mask;
  /// `no_gpu_mask_fix` is the advice for a job whose GPU mask has the value `no_gpu_mask`.
  const char* no_gpu_mask_fix;
  /// `find_gpu_node_fix` is the advice for a user who is on a node without GPUs.
  const char* find_gpu_node_fix;
  /// `empty_mask_fix` is the advice for an empty mask, if the scheduler may have set that mask.
  const char* empty_mask_fix = nullptr;
};

/// SchedulerJob describes the batch job that a process runs in, according to its environment.
struct SchedulerJob {
  /// `exists` is true if the process runs in a batch job.
  bool exists = false;
  /// `on_compute_node` is true if the scheduler started the process on a node of the job. It is
  /// false in a shell that only holds an allocation, such as that of salloc.
  bool on_compute_node = false;
  /// `requested_no_gpu` is true if the process is on a compute node and its job requested no GPU.
  bool requested_no_gpu = false;
  /// `binds_gpus_to_tasks` is true if the node has several tasks, each limited to its own GPUs.
  bool binds_gpus_to_tasks = false;
  /// `gpus_on_node` is the number of GPUs that the job has on this node, or 0 if that is unknown.
  std::size_t gpus_on_node = 0;
  /// `partition` is the name of the scheduler's partition (queue) that the job runs in.
  std::string_view partition{};
  /// `gpu_numbers` holds the node-wide indices of the job's GPUs on this node. It is empty unless
  /// the scheduler lists them, and the list agrees with `gpus_on_node`.
  std::vector<int> gpu_numbers{};
  /// `advice` suits the job's scheduler. Outside any job, it is Slurm's.
  SchedulerAdvice advice{};
};

SchedulerJob scheduler_job(const Environment& environment);

/// Returns a warning if the process can use `gpus`, although its job was not granted them all.
Findings check_grant(const Scan& scan, const std::vector<Device>& gpus);

/// Returns whether `text`, the title or the cgroup of a process, names a step that runs a job's
/// ranks. The step of a batch script or of a login shell does not count.
bool names_job_step(std::string_view text);

/// Returns a warning if one node's `ranks` ranks share its `gpus` GPUs more, or leave more GPUs
/// idle elsewhere, than if the job's `job_ranks` ranks were spread evenly over its `nodes` nodes.
std::optional<Finding> check_spread(int ranks, int gpus, int job_ranks, int nodes);

/// Returns whether the scheduler has bound several of the node's tasks to one GPU.
bool binds_tasks_together(const Environment& environment, int local_size);

/// Scheduler holds the batch scheduler's variable names, commands and advice, so that other code
/// can use them without naming a specific scheduler.
struct Scheduler {
  /// A node is considered to have the scheduler if the environment variable `config_variable` is
  /// set or one of `config_files` exists.
  const char* config_variable;
  std::array<const char*, 2> config_files;
  /// `job_variables` lists the environment variables that may hold the job id, including those of
  /// PBS and LSF. The first one that is set is used.
  std::array<const char*, 3> job_variables;
  /// `restart_count_variable` names the variable that holds how often the job has been restarted.
  const char* restart_count_variable;
  /// `recorded_variables` lists, separated by spaces, the scheduler's environment variables that
  /// `gpuseat record` saves for each rank.
  const char* recorded_variables;
  /// `label_command` starts a program so that each line of output is prefixed with its rank.
  const char* label_command;
  /// `hidden_peers_fix` is the advice for tasks that cannot access each other's GPUs.
  const char* hidden_peers_fix;
  /// `stacked_masks_fix` is the advice for when the scheduler writes one list of GPUs into two of
  /// AMD's mask variables, which then filter the GPUs twice.
  const char* stacked_masks_fix;
  /// `messages` lists the errors that the scheduler prints in a job's output.
  std::span<const KnownMessage> messages;
  /// `clients` lists, separated by spaces, the scheduler's commands that have a daemon start a
  /// program, which is then not their descendant.
  const char* clients;
};

extern const Scheduler scheduler;

}  // namespace gpuseat
