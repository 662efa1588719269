// These functions describe a job of the Flux resource manager. They were checked against flux-core
// 0.88, whose variables do not give a node's number of tasks, cores or GPUs. gpuseat's Flux plugin
// or a query to Flux supplies those, in the variable that `job_variable` names.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launcher/allocation.hpp"
#include "launcher/scheduler.hpp"

namespace gpuseat::flux {

/// The value of `job_variable` is a list of NAME=VALUE entries, separated by spaces. It has one
/// entry for each member of NodeShare, and plugins/gpuseat.lua writes the same format.
inline constexpr const char* job_variable = "GPUSEAT_FLUX_JOB";

/// A NodeShare describes what a Flux job has on one node.
struct NodeShare {
  /// `failure` says why Flux gave no description. If it is not empty, the other members are unset.
  std::string failure{};
  int tasks = 0;
  int cores = 0;
  /// `gpus` holds the ids of the job's GPUs, which are the numbers that Flux writes into a mask.
  CpuSet gpus{};
  /// `cores_per_task` is the value of `flux run -c`.
  int cores_per_task = 1;
  /// `cpu_affinity` and `gpu_affinity` are the shell options with those names, such as "per-task".
  /// Each is empty if the option is unset. Only the plugin sees a default that the site has set.
  std::string cpu_affinity{};
  std::string gpu_affinity{};
  bool exclusive = false;
};

/// Returns whether the process is a task of a Flux job, or was started by one.
bool in_task(const Environment& environment);
/// Returns whether the process is a task, or is the script or shell of `flux batch` or `flux
/// alloc`.
bool in_job(const Environment& environment);

/// Returns the value of `job_variable` that describes `share` for the job in `environment`.
std::string share_text(const NodeShare& share, const Environment& environment);
/// Parses `job_variable`. Returns nothing if it is unset, damaged or inherited from another job.
std::optional<NodeShare> node_share(const Environment& environment);

// A NodeShare's `failure` starts with one of these texts if its cause has a fix of its own.
inline constexpr const char* answer_is_late = "it gave no answer within 40% of gpuseat's deadline";
inline constexpr const char* command_is_missing = "the flux command is not on PATH";
inline constexpr const char* folder_is_unusable = "the job's temporary folder can't be used";
inline constexpr const char* namespace_is_unset = "the variable FLUX_KVS_NAMESPACE is not set";

/// Returns the fix for the `failure` of a NodeShare.
std::string query_fix(std::string_view failure);

/// A RunCommand runs a command and returns its output. It throws std::runtime_error on failure.
using RunCommand = std::function<std::string(const std::vector<std::string>&)>;
/// Asks Flux about the task's job with at most three commands. Any failure is in the result.
NodeShare query_share(const Environment& environment, const RunCommand& run);
/// Returns the folder that the job's tasks on this node share, and that Flux removes with the job.
std::string job_folder(const Environment& environment);

/// Returns the number of the job's tasks on this node, if that is known.
std::optional<int> local_size(const Environment& environment);
/// Returns the node-wide indices of the job's GPUs, on a node that has `node_gpus` GPUs.
std::vector<std::size_t> granted_numbers(const Environment& environment, std::size_t node_gpus);
/// Returns the positions in `View::gpus` of the GPUs that Flux calls `ids`.
std::vector<std::size_t> gpus_with_ids(const Scan& scan, const CpuSet& ids);
/// Returns a warning if the process can use `gpus`, although Flux has not granted them all.
Findings check_grant(const Scan& scan, const std::vector<Device>& gpus);
/// Describes the Flux job that the process runs in. Call it only if in_job() is true.
SchedulerJob scheduler_job(const Environment& environment);

/// Works out which GPUs and CPUs Flux gave the tasks of this node.
Allocation allocation(const Launch& launch);

}  // namespace gpuseat::flux
