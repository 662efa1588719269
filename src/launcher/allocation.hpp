// These functions work out which GPUs and CPUs a launcher gave the ranks of a node. They use only
// what one rank can see, without communicating with the others.
#pragma once

#include <optional>
#include <vector>

#include "model/process.hpp"
#include "settings/settings.hpp"

namespace gpuseat {

struct Rank;

/// A Launch describes one rank as its launcher started it.
struct Launch {
  const Scan& scan;
  const Rank& rank;
  const Process& process;
  /// `granted` is the number of GPUs that the rank may use.
  std::size_t granted;
};

/// LaunchFixes holds changes to the launcher's command line that a warning can suggest to the user.
/// Each is a command in lower case, such as "give srun -c 8", and is empty if no such change is
/// known.
struct LaunchFixes {
  /// `more_cpus` advises how to give the ranks the job's fair share of the node's CPUs.
  std::string more_cpus{};
  /// `more_than_one_core` advises the same, but only if the user has not asked for a number of CPUs
  /// and the launcher's default is one core.
  std::string more_than_one_core{};
  /// `unbind_cpus` advises how to remove the user's CPU binding, for when gpuseat's --rebind would
  /// not be enough.
  std::string unbind_cpus{};
  /// `unbind_gpus` advises how to let every rank see all the GPUs.
  std::string unbind_gpus{};
  /// `share_gpus` advises the same in a way that also suits a job with only some of a node's GPUs.
  std::string share_gpus{};
};

/// An Allocation describes the GPUs and CPUs that a launcher gave the ranks of one node.
struct Allocation {
  /// List states which of the node's ranks were given the same list of GPUs as the calling rank.
  enum class List { every_rank, some_ranks, this_rank, unknown };
  List list = List::every_rank;
  /// `sharers` lists, in ascending order, the local ranks that have the same GPUs as the calling
  /// rank, itself included. It is filled only if `list` is `some_ranks`.
  std::vector<int> sharers{};
  /// `lists` holds each local rank's GPUs, as positions in `View::gpus`. It is empty if they are
  /// unknown.
  std::vector<std::vector<std::size_t>> lists{};
  /// If `assigned_gpus` is not 0, the launcher divided the first `assigned_gpus` GPUs of the node
  /// evenly among the ranks, with none shared. It applies only if `list` is `this_rank`.
  std::size_t assigned_gpus = 0;
  /// `lists_disjoint` is true if the launcher never gives one GPU to two ranks. It applies only if
  /// `list` is `this_rank`.
  bool lists_disjoint = false;
  /// `binds_gpus` is true if the user asked the launcher to give each rank some of the GPUs.
  bool binds_gpus = false;
  /// `pool` holds the CPUs that the launcher has for all the node's ranks together. It is unset if
  /// they are unknown.
  std::optional<CpuSet> pool{};
  /// `cpus` holds the CPUs of each local rank. It is empty if they are unknown.
  std::vector<CpuSet> cpus{};
  /// `requested_cpus` is the number of CPUs per rank that the user requested from the launcher, or
  /// 0 if there was no such request.
  int requested_cpus = 0;
  /// `cyclic` is true if the launcher places consecutive ranks on alternating CPU sockets, and
  /// false if it fills one socket after another.
  bool cyclic = false;
  LaunchFixes launch_fixes{};
  /// `user_binding` is true if the user requested this rank's CPU binding, and false if the binding
  /// is the launcher's default.
  bool user_binding = false;
  Findings findings{};
  /// `own_codes` lists the findings that this rank prints, even if it is not the node's first.
  std::vector<std::string> own_codes{};
};

/// Handles a rank whose mask was narrowed after the launcher started it, as by a wrapper script.
/// Each rank may then have another mask, so the rank must not divide its GPUs among all ranks.
void follow_narrowed_mask(Allocation& allocation, const Launch& launch);

// Each launcher in launchers.cpp names one of the functions below, or the allocation() of
// slurm.hpp or flux.hpp, as its `Launcher::allocation`.

/// Returns the allocation of a launcher whose daemon (the process that starts the node's ranks) is
/// visible to the rank and has all the job's CPUs on the node.
Allocation allocation_by_daemon(const Launch& launch);
/// Returns the allocation under Open MPI, taking its mapping policy (--map-by) into account.
Allocation allocation_by_open_mpi(const Launch& launch);
/// Returns the allocation under MPICH's Hydra launcher, taking its -gpus-per-proc into account.
Allocation allocation_by_hydra(const Launch& launch);
/// Returns the allocation of a launcher, such as jsrun, that may give each rank a different
/// part of the node and does not report which part.
Allocation allocation_by_resource_set(const Launch& launch);
/// Returns the allocation of ranks that the user numbered without a launcher. All of them are
/// assumed to have the same GPUs and CPUs as the calling rank.
Allocation allocation_by_hand(const Launch& launch);

}  // namespace gpuseat
