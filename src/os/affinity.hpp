#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "model/process.hpp"

namespace gpuseat {

/// 0 is the calling thread. Empty if the process is gone.
CpuSet affinity_of(int pid);
/// Every CPU that the calling thread's cgroup would let it use.
CpuSet own_cpuset();
/// Sets the CPUs of one thread, where 0 means the calling thread. Returns errno, or 0. Only
/// ProcessBinding calls this function and set_memory_policy().
int set_affinity(int thread, const CpuSet& cpus);
/// The calling thread's.
MemoryPolicy memory_policy();
/// Sets the calling thread's memory policy to an MPOL_* mode over `nodes`. Returns errno, or 0.
int set_memory_policy(int mode, const CpuSet& nodes);

/// Locks the mutex that guards the library's process-wide state. fork() waits for that mutex, so
/// that a child never inherits it locked by a thread that the child does not have.
std::unique_lock<std::mutex> lock_process_state();

}  // namespace gpuseat
