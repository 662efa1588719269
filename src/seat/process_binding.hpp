// Every change that gpuseat makes to a process's CPUs or memory policy goes through ProcessBinding.
#pragma once

#include "base/non_copyable.hpp"
#include "model/process.hpp"

namespace gpuseat {

/// Lifetime determines whether a binding is undone when its ProcessBinding is destroyed.
enum class Lifetime { permanent, temporary };

/// A ProcessBinding changes this process's CPUs and memory policy, and remembers the earlier ones.
/// Temporary bindings may be destroyed in any order: the newest that is left stays in effect, and
/// the last one to go restores what the process had before the first.
class ProcessBinding : NonCopyable {
 public:
  explicit ProcessBinding(Lifetime lifetime = Lifetime::permanent) : lifetime_(lifetime) {}
  /// Undoes a temporary binding, except in a child process that inherited it through fork().
  ~ProcessBinding();

  /// Binds every thread of the process to `cpus`. Returns errno, or 0.
  int bind_cpus(const CpuSet& cpus);
  /// Makes the calling thread prefer these NUMA nodes, or use no others if `strict` is true.
  /// Returns errno, or 0. Linux lets only the same thread restore its memory policy.
  int bind_memory(const std::vector<int>& nodes, bool strict);

  /// Returns the CPUs that the calling thread had before gpuseat's bindings of that lifetime. A
  /// second request for GPUs and CPUs chooses from those, and not from the few that the first
  /// request bound the process to.
  static CpuSet unbound_cpus(Lifetime lifetime);

 private:
  Lifetime lifetime_;
  /// `bound_process_` is the id of the process that this object has bound, or 0 if it has not.
  int bound_process_ = 0;
};

}  // namespace gpuseat
