#pragma once

#include "record/rules/record.hpp"

namespace gpuseat {

/// A HeldGpu is a GPU on which a process has a context, with the memory that the process uses
/// there.
struct HeldGpu {
  Gpu gpu;
  std::uint64_t memory_bytes = 0;
};

/// A GpuProcess is a running process that has a context on at least one GPU. `held` lists those
/// GPUs, and `parent` is the pid of the process's parent.
struct GpuProcess {
  Record record;
  std::vector<HeldGpu> held;
  int parent = 0;
  /// `main_gpu` is the id of the GPU on which the process uses the most memory. It is set by
  /// assign_contexts().
  std::string main_gpu{};
};

/// Makes an unnumbered process a rank of its children's job, if the children's local ranks start
/// above 0. PyTorch Lightning needs this: its first process starts the other ranks, and does not
/// show its own rank in its environment.
void join_parents_to_workers(std::vector<GpuProcess>& processes);

/// Fills each record's `taken` with the GPUs that other jobs use, so that those are not reported as
/// idle. The reserved GPU ids in `leased` are added too, unless the process has a lease itself.
void mark_other_jobs_gpus(std::vector<Record>& records, const std::vector<std::string>& leased);

/// Returns each process's record, with the GPUs on which it has a context split into two lists.
/// `stray` gets a GPU that is the main GPU of another rank of the job, and not of this process.
/// `gpus` gets the rest.
std::vector<Record> assign_contexts(std::vector<GpuProcess> processes);

}  // namespace gpuseat
