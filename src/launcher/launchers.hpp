// The one table of launchers. Nothing else compares launchers: a quirk is a hook in its row.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "launcher/allocation.hpp"

namespace gpuseat {

using Names = std::vector<std::string_view>;

struct Launcher {
  std::string_view name;
  Names aliases{};
  Names identified_by{};  ///< all of these variables are set
  // For each number, the first of these variables that is set.
  Names rank{};
  Names size{};
  Names local_rank{};
  Names local_size{};
  Names job{};      ///< together they tell one launch from another
  Names daemons{};  ///< exact names of the process that starts ranks, cut to 15 bytes as Linux does
  Names commands{};                    ///< the same, of the command that users type
  Names binding_variables{};           ///< set where the user asked the launcher for a binding
  Names binding_flags{};               ///< the same, on the daemon's command line
  bool selects_by_local_rank = false;  ///< its programs expect to see every GPU
  /// Set to 0 for a rank that gpuseat has bound, where MPI_Init would otherwise bind it again.
  std::string_view pinning_variable{};

  std::string_view programs_variable{};  ///< counts the programs that the job runs

  // For a launcher that is also the scheduler, so that records can name its steps.
  std::string_view step_variable{};
  std::string_view step_process{};
  std::string_view gpu_count_variable{};
  std::string_view node_name_variable{};
  std::string_view task_pid_variable{};

  /// Whether it started this job, where `identified_by` is not enough to tell.
  bool (*confirms)(const Environment&) = nullptr;
  /// Whether it started this very process, for a launcher that has no daemon to look for.
  bool (*is_parent)(const Environment&, const Process&) = nullptr;
  /// The local size, where no variable simply holds it.
  std::optional<int> (*count_local_ranks)(const Environment&) = nullptr;
  /// The node-wide numbers of the job's GPUs, where its variables tell them.
  std::vector<std::size_t> (*job_gpus)(const Environment&, std::size_t node_gpus) = nullptr;
  Allocation (*allocation)(const Launch&) = allocation_by_daemon;
};

/// Innermost first, for where several have left their variables.
std::span<const Launcher> launchers();
const Launcher& no_launcher();
/// Null if there is none of that name.
const Launcher* find_launcher(std::string_view name);

}  // namespace gpuseat
