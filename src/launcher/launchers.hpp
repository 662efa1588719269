// The one table of launchers.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace gpuseat {

/// Where the CPUs come from that a node's ranks may divide.
enum class PoolSource { own_affinity, daemon, slurm_masks, unknown };

using Names = std::vector<std::string_view>;

struct Launcher {
  std::string_view name;
  Names identified_by{};  ///< all of these variables are set
  // For each number, the first of these variables that is set.
  Names rank{};
  Names size{};
  Names local_rank{};
  Names local_size{};
  Names job{};      ///< together they tell one launch from another
  Names daemons{};  ///< exact names of the process that starts ranks, cut to 15 bytes as Linux does
  PoolSource pool = PoolSource::unknown;
  Names binding_variables{};           ///< set where the user asked the launcher for a binding
  Names binding_flags{};               ///< the same, on the daemon's command line
  bool selects_by_local_rank = false;  ///< its programs expect to see every GPU
  bool splits_gpus = false;            ///< it may give each rank a different part of the node
};

/// Innermost first, for where several have left their variables.
std::span<const Launcher> launchers();
const Launcher& no_launcher();
/// Throws if there is none of that name.
const Launcher& launcher_named(std::string_view name);

}  // namespace gpuseat
