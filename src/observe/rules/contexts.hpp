#pragma once

#include "record/rules/record.hpp"

namespace gpuseat {

struct HeldGpu {
  Gpu gpu;
  std::uint64_t memory_bytes = 0;
};

/// A running process, and the GPUs on which it holds a context: at least one.
struct Holder {
  Record record;
  std::vector<HeldGpu> held;
  int parent = 0;
};

/// Lightning's first process starts the other ranks, and numbers itself only in its own memory.
void join_parents_to_workers(std::vector<Holder>& holders);

/// On a shared machine, a GPU that a job sees and does not use may be another's.
void note_others_gpus(std::vector<Record>& records, const std::vector<std::string>& leased);

/// Tells each process's own GPUs from the stray contexts that it holds on other ranks'.
std::vector<Record> assign_contexts(std::vector<Holder> holders);

}  // namespace gpuseat
