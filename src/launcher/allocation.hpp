// What a launcher gave the ranks of a node, as far as one rank can tell without talking to them.
#pragma once

#include <optional>
#include <vector>

#include "model/process.hpp"
#include "settings/settings.hpp"

namespace gpuseat {

struct Rank;

/// One rank, as its launcher started it.
struct Launch {
  const Scan& scan;
  const Rank& rank;
  const Process& process;
  std::size_t granted;  ///< how many GPUs it may use
};

/// Changes to a launch line, each worded to follow "To mend that, ". Empty where none is known.
struct LaunchFixes {
  std::string more_cpus{};  ///< gives the ranks all the node's CPUs
  std::string free_cpus{};  ///< ends the user's binding of CPUs, where --rebind would not do
  std::string free_gpus{};  ///< lets every rank see all the GPUs
};

struct Allocation {
  /// Who else has this rank's list of GPUs.
  enum class List { every_rank, some_ranks, this_rank, unknown };
  List list = List::every_rank;
  std::vector<int> sharers{};  ///< with `some_ranks`, their local ranks
  /// Each local rank's GPUs, as rows of the view; empty if they can't be told.
  std::vector<std::vector<std::size_t>> lists{};
  /// With `this_rank`: the rows that the node's ranks have between them, each its own and as many.
  std::vector<std::size_t> assigned{};
  /// With `this_rank`: the launcher never gives two ranks one GPU.
  bool lists_disjoint = false;
  /// The CPUs that the launcher has for all the node's ranks; none if it can't be told.
  std::optional<CpuSet> pool{};
  /// Each local rank's CPUs; empty if they can't be told.
  std::vector<CpuSet> cpus{};
  /// How many CPUs each rank was bound to on request; 0 if it was not.
  int requested_cpus = 0;
  /// The launcher deals its ranks round the sockets, as against filling one after another.
  bool cyclic = false;
  LaunchFixes launch_fixes{};
  /// The user asked for this rank's CPUs, as against the launcher's default binding.
  bool user_binding = false;
  Findings findings{};
};

// The hooks that the table's rows choose from. Slurm's is in slurm.hpp.
/// For a launcher whose process on the node can be seen, and has the CPUs of the whole job.
Allocation allocation_by_daemon(const Launch& launch);
Allocation allocation_by_open_mpi(const Launch& launch);
Allocation allocation_by_hydra(const Launch& launch);
/// For a launcher that may give each rank a different part of the node, and does not say which.
Allocation allocation_by_resource_set(const Launch& launch);
/// For ranks that were numbered by hand: they all have what this one has.
Allocation allocation_by_hand(const Launch& launch);

}  // namespace gpuseat
