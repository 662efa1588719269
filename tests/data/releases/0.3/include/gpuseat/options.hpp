/// @file
/// Declares the options of the C++ calls.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <gpuseat/cpu_set.hpp>
#include <gpuseat/gpu.hpp>

namespace gpuseat {

/// An Ask states when gpuseat queries the real runtime, instead of predicting its answer.
/// The query runs in a child process.
enum class Ask { never, automatic, always };
/// @var Ask::never
/// gpuseat only predicts, from the kernel's files and the environment variables.
/// @var Ask::automatic
/// gpuseat queries the runtime where a prediction is uncertain, as with MIG or mixed GPU models.
/// @var Ask::always
/// gpuseat always queries the runtime, which also reveals a broken driver installation.

/// A Policy states which GPUs each rank gets.
enum class Policy { block, round_robin, nearest };
/// @var Policy::block
/// Neighbouring ranks get neighbouring GPUs, and consecutive ranks share when GPUs run short.
/// @var Policy::round_robin
/// With V GPUs, rank r gets GPU r mod V.
/// @var Policy::nearest
/// A rank that keeps the CPUs from its launcher takes the GPU that is nearest to them.

/// An Expose states which GPUs a program sees under the variables of a plan's Seat::env.
enum class Expose { own, first, all, automatic };
/// @var Expose::own
/// The program sees only the GPUs of its rank.
/// @var Expose::first
/// The program sees all GPUs, with its own first. Intel GPUs and MIG slices do not allow this.
/// @var Expose::all
/// The program sees all GPUs in their usual order. Each rank gets one GPU, round-robin.
/// @var Expose::automatic
/// `gpuseat run` chooses `all` for a program that it sees select a GPU by local rank. The library
/// starts no program, so it treats this value like the default.

/// A Bind states what gpuseat binds to a rank's seat.
/// A CPU binding applies to every thread of the process. A memory policy applies to the calling
/// thread, and to the threads that it starts later.
enum class Bind { cpu, cpu_and_memory, none, cpu_and_strict_memory };
/// @var Bind::cpu
/// The process runs only on the seat's CPUs.
/// @var Bind::cpu_and_memory
/// The process runs only on the seat's CPUs, and prefers the memory of their NUMA nodes.
/// @var Bind::none
/// The process keeps its CPUs and its memory policy.
/// @var Bind::cpu_and_strict_memory
/// The process runs only on the seat's CPUs, and may use only the memory of their NUMA nodes.

/// A Cores value states which of the available cores the ranks get.
enum class Cores { automatic, near, all };
/// @var Cores::automatic
/// gpuseat chooses `near`, unless a rank would then have less than half of an even share.
/// @var Cores::near
/// Each rank gets only cores that are local to its GPUs, even if other cores stay idle.
/// @var Cores::all
/// All the cores are divided evenly, and each rank gets as many local ones as possible.

// Add a new field at the end of its struct, with an initialiser, so that callers' aggregate
// initialisation still compiles.

/// Options holds the options that every call shares: which GPUs to examine, and how.
///
/// An unset field, here or in a derived struct, takes its value from the `GPUSEAT_*` variable, or
/// else from the site's file, or else from the default that is stated with the field
/// (docs/settings.md). A field that is not a `std::optional` counts as unset while it has its
/// initial value. A call throws Error with the code `bad-usage` if a value is out of range.
struct Options {
  /// `vendor` selects whose GPUs to use.
  /// The default is the vendor with the most usable discrete GPUs.
  std::optional<Vendor> vendor;
  /// `ask` states when to query the real runtime. The default is Ask::automatic.
  /// Ask::always together with `machine` is the error `bad-usage`.
  Ask ask = Ask::automatic;
  /// `machine` names a node to examine in place of this one, which is the default.
  /// The value is the path of an hwloc XML file, or a built-in name such as "example:eight-gpu".
  /// A file that cannot be read is the error `bad-machine-file`. The `machine` of the site's file
  /// applies only to plan() and topo(), and lease() ignores this field.
  std::string machine;
  /// `deadline` limits how long the whole call waits for drivers, their libraries and files.
  /// The default is 10 seconds. The value must be above zero, and at most one day.
  std::chrono::milliseconds deadline{10'000};
};

/// PlanOptions states how to divide the GPUs and CPUs of a node among its ranks.
struct PlanOptions : Options {
  /// `policy` states which GPUs each rank gets. The default is Policy::block.
  std::optional<Policy> policy;
  /// `expose` states which GPUs a program sees under a plan's Seat::env.
  /// The default is Expose::own, but take_seat() uses Expose::all under a launcher whose programs
  /// select a GPU by local rank, such as torchrun. take_seat() hides no GPU under any value.
  std::optional<Expose> expose;
  /// `cores` states whether ranks get only the cores near their GPUs.
  /// The default is Cores::automatic.
  std::optional<Cores> cores;
  /// `gpus_per_rank` fixes the number of GPUs of each rank, which must be 1 or more.
  /// The default is an even share. More than the node has is the error `too-few-gpus`, and more
  /// than 1 with Expose::all or with MIG is the error `bad-usage`.
  std::optional<int> gpus_per_rank;
  /// `cpus` is the pool of CPUs to divide among the ranks, and must not be empty.
  /// For take_seat(), the default is the CPUs that the launcher has for the job. For plan(), the
  /// default is the caller's CPU affinity, or all the CPUs of `machine`.
  std::optional<CpuSet> cpus;
  /// `share` allows several ranks on one GPU. The default is true.
  /// With false, a call that would share a GPU throws the error `shared-gpu`. A rank that cannot
  /// tell which GPUs the other ranks have gets the warning `option-ignored` instead.
  bool share = true;
  /// `export_nic` adds variables to a plan's Seat::env that select the nearest network adapter for
  /// UCX, NCCL or libfabric. A variable that is already set is kept. The default is false.
  bool export_nic = false;
  /// `assume_shareable` promises that no GPU is in exclusive-process mode, so that gpuseat skips
  /// that check when ranks share a GPU. The default is false.
  std::optional<bool> assume_shareable{};
  /// `serials` states whether to read the GPUs' details from the vendor's management library.
  /// The default is true. With false, take_seat() takes about a fifth of the time, but its GPUs may
  /// lack serial numbers and names, and faults that only that library shows go unreported.
  std::optional<bool> serials{};
  /// `gpu_ranks` lists the local ranks that get GPUs, as in `CpuSet::parse("0-3")`.
  /// The default is every rank. A rank that the node does not have is the error `bad-usage`.
  std::optional<CpuSet> gpu_ranks{};
  /// `cores_per_rank` fixes the number of cores of each rank, which must be 1 or more.
  /// The default is an even share. More than the pool allows is the error `bad-usage`.
  std::optional<int> cores_per_rank{};
  /// `smt` is the number of hardware threads to use on each core, which must be 1 or more.
  /// The default is all of them. More than a core has is the error `bad-usage`.
  std::optional<int> smt{};
  /// `reserve_cpus` lists CPUs whose cores no rank gets. The default is none.
  /// To reserve the whole pool, or a CPU that the node lacks, is the error `bad-usage`.
  std::optional<CpuSet> reserve_cpus{};
  /// `omp` adds `OMP_NUM_THREADS`, `OMP_PLACES` and `OMP_PROC_BIND` to a plan's Seat::env.
  /// A variable that is already set is kept. The default is false.
  std::optional<bool> omp{};
};

/// SeatOptions tells take_seat() which rank the caller is, and whether to bind it.
struct SeatOptions : PlanOptions {
  /// `launcher` names the launcher whose variables number the ranks, such as "slurm", "openmpi",
  /// "torchrun" or "none". The default is the innermost launcher that gpuseat detects.
  std::string launcher;
  /// `local_rank` is the caller's number on its node, from 0 to `local_size` - 1.
  /// The default comes from the launcher, and is 0 if there is no launcher.
  std::optional<int> local_rank;
  /// `local_size` is the number of ranks on the node, from 1 to 65536.
  /// The default comes from the launcher.
  std::optional<int> local_size;
  /// `bind` states what take_seat() binds. The default is Bind::none, whatever `GPUSEAT_BIND` and
  /// the site's file say. The options that divide CPUs take effect only if the call binds.
  /// To bind while `machine` describes another node is the error `bad-usage`.
  std::optional<Bind> bind;
  /// `rebind` lets `bind` replace even a CPU binding that the user requested from the launcher.
  /// The default is false, which keeps such a binding.
  bool rebind = false;
  /// `on_gpu` names the GPU that this process was given, by ordinal ("6"), UUID or PCI address.
  /// The seat is then that GPU and, with `bind`, the GPU's share of the cores, so that processes on
  /// different GPUs get separate cores. By default gpuseat chooses the GPU. A GPU that this process
  /// cannot use is the error `no-device`.
  std::string on_gpu{};
};

/// RecordOptions states what record() and write_record() include.
struct RecordOptions : Options {
  /// `env` lists shell patterns, such as "NCCL_*", for more environment variables to record.
  /// Values that look like secrets are masked. The default records only a fixed list of variables
  /// about GPUs, launchers and communication libraries.
  std::vector<std::string> env;
};

}  // namespace gpuseat
