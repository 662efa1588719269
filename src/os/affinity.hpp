#pragma once

#include <string>
#include <vector>

#include "model/process.hpp"

namespace gpuseat {

/// 0 is the calling thread. Empty if the process is gone.
CpuSet affinity_of(int pid);
/// Every CPU that the calling thread's cgroup would let it use.
CpuSet own_cpuset();
/// Binds every thread of this process. Gives errno, or 0.
int bind_process(const CpuSet& cpus);
/// The calling thread's.
MemoryPolicy memory_policy();
/// Makes the calling thread, and what it starts, prefer these NUMA nodes, or use no others. Gives
/// errno, or 0.
int place_memory(const std::vector<int>& nodes, bool strict);

}  // namespace gpuseat
