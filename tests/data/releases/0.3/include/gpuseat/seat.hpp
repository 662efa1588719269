/// @file
/// Declares Seat, the GPUs and CPUs of one rank, and Plan, the seats of a whole node.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <gpuseat/cpu_set.hpp>
#include <gpuseat/finding.hpp>
#include <gpuseat/gpu.hpp>
#include <gpuseat/options.hpp>

namespace gpuseat {

/// A Seat holds the GPUs and CPUs that are assigned to one rank.
struct Seat {
  /// `local_rank` is the rank's number on its node, counted from 0.
  int local_rank = 0;
  /// `local_size` is the number of ranks on the node, and is empty if that is unknown.
  std::optional<int> local_size;
  /// `gpus` lists the rank's GPUs, and is empty for a rank that PlanOptions::gpu_ranks leaves out.
  std::vector<Gpu> gpus;
  /// `device` is the ordinal of the rank's first GPU, to pass to `cudaSetDevice` or its like.
  ///
  /// From take_seat() and lease(), the ordinal is valid in the calling process as it is. In a plan,
  /// the ordinal is valid in a process that starts with the variables of `env`.
  ///
  /// `device` is -1 if `gpus` is empty. From take_seat() it is also -1 if the GPU turns out to be
  /// unusable, and `findings` then states why.
  int device = 0;
  /// `cpus` holds the rank's CPUs.
  /// If take_seat() or lease() does not bind, these are the CPUs that the caller already has.
  CpuSet cpus;
  /// `numa` lists the NUMA nodes of `cpus`.
  std::vector<int> numa;
  /// `nics` lists the names of the network adapters that are nearest to the rank's GPUs.
  std::vector<std::string> nics;
  /// In a plan, `env` holds the environment variables that `gpuseat run` would export.
  /// A name with no value is a variable to unset. take_seat() and lease() leave `env` empty.
  std::map<std::string, std::optional<std::string>> env;
  /// `findings` holds the warnings and notes of take_seat() or lease().
  /// In a plan this list is empty, and Plan::findings holds them instead.
  std::vector<Finding> findings;
  /// `ranks_on_gpu` is the number of the node's ranks, this one included, that have this seat's
  /// GPU. With several GPUs, it is the largest such number. Other jobs are not counted.
  /// The value is empty if the seat has no GPU, or if the other ranks' GPUs are unknown.
  std::optional<int> ranks_on_gpu{};
};

/// A Plan holds the seats of all the ranks on one node.
struct Plan {
  /// `seats` has one seat for each rank, in the order of the local ranks.
  std::vector<Seat> seats;
  /// `cores` is Cores::near if each rank has only cores that are local to its GPUs, and Cores::all
  /// if the whole pool was divided. The value is never Cores::automatic.
  Cores cores = Cores::near;
  /// `pool` holds the CPUs that were available to divide among the ranks.
  CpuSet pool;
  /// `unused_cores` is the number of cores in the pool that no rank has, not counting reserved
  /// ones.
  int unused_cores = 0;
  /// `findings` holds the warnings and notes about the plan, such as `shared-gpu` and `idle-gpu`.
  std::vector<Finding> findings;
};

}  // namespace gpuseat
