#pragma once

#include "record/record.hpp"

namespace gpuseat {

struct HeldGpu {
  Gpu gpu;
  std::uint64_t memory_bytes = 0;
};

/// A running process, and the GPUs on which it holds a context: at least one.
struct Holder {
  Record record;
  std::vector<HeldGpu> held;
};

/// Tells each process's own GPUs from the stray contexts that it holds on other ranks'.
std::vector<Record> settle_contexts(std::vector<Holder> holders);

}  // namespace gpuseat
