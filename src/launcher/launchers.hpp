// Everything that differs between launchers (srun, mpiexec, torchrun and others) is in one table.
// Other code never tests for a specific launcher, but uses the members of its table entry.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "launcher/allocation.hpp"

namespace gpuseat {

using Names = std::vector<std::string_view>;

/// A Launcher describes how to recognise one program that starts ranks, and how to read its
/// variables.
struct Launcher {
  std::string_view name;
  /// `aliases` lists the other names that --launcher accepts for this launcher.
  Names aliases{};
  /// The launcher is recognised when all the environment variables in `identified_by` are set.
  Names identified_by{};
  // `rank`, `size`, `local_rank` and `local_size` each list the environment variables that may hold
  // that number. The first variable that is set is used.
  Names rank{};
  Names size{};
  Names local_rank{};
  Names local_size{};
  /// `job` lists the environment variables whose values together identify one launch.
  Names job{};
  /// `daemons` lists the exact names of the launcher's process that starts the ranks on a node.
  /// Each name is cut to 15 bytes, as Linux cuts process names.
  Names daemons{};
  /// `commands` lists the exact process names of the command that users type, such as "mpiexec".
  /// Each name is cut to 15 bytes, as Linux cuts process names.
  Names commands{};
  /// `binding_variables` lists the environment variables that are set when the user has requested a
  /// CPU binding from the launcher.
  Names binding_variables{};
  /// `binding_flags` lists the flags, on the command line of the launcher's daemon, that show that
  /// the user has requested a CPU binding.
  Names binding_flags{};
  /// `selects_by_local_rank` is true if the launcher's programs expect to see every GPU, and select
  /// one by their local rank.
  bool selects_by_local_rank = false;
  /// `pinning_variable` names the variable that stops MPI_Init from binding a rank's CPUs. gpuseat
  /// sets it to 0 for a rank that it binds, so that MPI does not replace that binding.
  std::string_view pinning_variable{};

  /// `programs_variable` names the variable that holds how many programs an MPMD job runs.
  std::string_view programs_variable{};
  /// `program_sizes_variable` names the variable that lists each of those programs' ranks.
  std::string_view program_sizes_variable{};
  /// `node_ranks_variable` names the variable that lists the job-wide ranks of this node.
  std::string_view node_ranks_variable{};
  /// `description_variable` names gpuseat's own variable with the launcher's answers about the job.
  /// A seat exports it, so that the rank's programs need not ask again.
  std::string_view description_variable{};

  // The next five members are set only for a launcher that is also the batch scheduler (Slurm).

  /// `step_variable` names the variable that holds the id of the job step.
  std::string_view step_variable{};
  /// `step_process` is the name of the process that starts a job step's tasks on a node.
  std::string_view step_process{};
  /// `gpu_count_variable` names the variable that holds the job's number of GPUs on this node.
  std::string_view gpu_count_variable{};
  /// `node_name_variable` names the variable that holds the scheduler's name for this node.
  std::string_view node_name_variable{};
  /// `task_pid_variable` names the variable that holds the pid of the task's first process.
  std::string_view task_pid_variable{};

  /// `confirms` returns whether this launcher really started the job. It is null if the variables
  /// in `identified_by` are proof enough.
  bool (*confirms)(const Environment&) = nullptr;
  /// `is_parent` returns whether this launcher directly started the given process. It is set only
  /// for a launcher that lists no `daemons` to look for among the process's ancestors.
  bool (*is_parent)(const Environment&, const Process&) = nullptr;
  /// `count_local_ranks` computes the number of ranks on this node. It is set only for a launcher
  /// that has no variable with that number.
  std::optional<int> (*count_local_ranks)(const Environment&) = nullptr;
  /// `job_gpus` returns the node-wide indices of the job's GPUs. It is set only for a launcher
  /// whose variables list them.
  std::vector<std::size_t> (*job_gpus)(const Environment&, std::size_t node_gpus) = nullptr;
  /// `allocation` works out which GPUs and CPUs the launcher gave the node's ranks.
  Allocation (*allocation)(const Launch&) = allocation_by_daemon;
};

/// Returns all known launchers. A launcher that usually runs inside another (torchrun inside srun)
/// comes first, so that it wins when both have set their variables.
std::span<const Launcher> launchers();
/// Returns the placeholder entry, named "none", for a process that no launcher started.
const Launcher& no_launcher();
/// Returns the launcher with that name or alias, or null if there is none.
const Launcher* find_launcher(std::string_view name);
/// Returns the unescaped values of those of the launcher's `job` variables that are set, joined
/// with dots.
std::string raw_job_id(const Launcher& launcher, const Environment& environment);

}  // namespace gpuseat
