#include "os/affinity.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <climits>
#include <mutex>
#include <thread>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "os/files.hpp"

namespace gpuseat {
namespace {

// The kernel's own form. cpu_set_t stops at 1024 CPUs.
using Word = unsigned long;
constexpr int word_bits = sizeof(Word) * CHAR_BIT;
constexpr Word node_bits = 1024;  // the kernel's own limit
using Mask = std::array<Word, limits::cpus / word_bits>;

Mask mask_of(const std::vector<int>& bits) {
  Mask mask{};
  for (const int bit : bits) mask.at(bit / word_bits) |= Word{1} << (bit % word_bits);
  return mask;
}

CpuSet bits_of(const Mask& mask) {
  CpuSet cpus;
  for (std::size_t i = 0; i < mask.size(); ++i) {
    for (Word rest = mask[i]; rest != 0; rest &= rest - 1) {
      cpus.insert(static_cast<int>(i) * word_bits + std::countr_zero(rest));
    }
  }
  return cpus;
}

int set_affinity(int thread, const Mask& mask) {
  return ::syscall(SYS_sched_setaffinity, thread, sizeof mask, mask.data()) == 0 ? 0 : errno;
}

/// Keeps bind_process() off the thread with which own_cpuset() asks.
std::mutex& binding_mutex() {
  static std::mutex mutex;
  return mutex;
}

}  // namespace

CpuSet affinity_of(int pid) {
  Mask mask{};
  ::syscall(SYS_sched_getaffinity, pid, sizeof mask, mask.data());
  return bits_of(mask);
}

MemoryPolicy memory_policy() {
  constexpr std::array modes{"default", "prefer", "bind",    "interleave",
                             "local",   "prefer", "weighted"};
  constexpr unsigned without_flags = 0xff;
  unsigned mode = 0;
  Mask mask{};
  if (::syscall(SYS_get_mempolicy, &mode, mask.data(), node_bits + 1, nullptr, 0) != 0) return {};
  mode &= without_flags;
  return {mode < modes.size() ? modes.at(mode) : std::to_string(mode), bits_of(mask)};
}

CpuSet own_cpuset() {
  // The kernel trims a request for every CPU to the cpuset, under either cgroup version. A thread
  // of its own asks, so that no thread of the caller's loses its binding.
  const std::lock_guard lock(binding_mutex());
  CpuSet allowed = affinity_of(0);
  try {
    std::thread([&allowed] {
      const Mask before = mask_of(allowed.to_vector());
      Mask everything{};
      everything.fill(~Word{0});
      set_affinity(0, everything);
      allowed = affinity_of(0);
      set_affinity(0, before);
    }).join();
  } catch (const std::system_error&) {
    // At a limit on processes, the present affinity is all that is known to be allowed.
  }
  return allowed;
}

int bind_process(const CpuSet& cpus) {
  const std::lock_guard lock(binding_mutex());
  const Mask mask = mask_of(cpus.to_vector());
  if (const int error = set_affinity(0, mask); error != 0) return error;
  // MPI_Init and OpenMP may have started threads already. One that ends meanwhile is no loss.
  const auto threads = Files().numbered("/proc/self/task", "");
  if (threads.size() == 1 || Files().link_target("/proc/self") != std::to_string(::getpid()))
    return 0;
  for (const int thread : threads) set_affinity(thread, mask);
  return 0;
}

int place_memory(const std::vector<int>& nodes, bool strict) {
  constexpr int bound = 2;           // MPOL_BIND
  constexpr int preferred = 1;       // MPOL_PREFERRED
  constexpr int preferred_many = 5;  // MPOL_PREFERRED_MANY, from Linux 5.15
  if (nodes.empty()) return 0;
  const auto set = [](int mode, const Mask& mask) {
    return ::syscall(SYS_set_mempolicy, mode, mask.data(), node_bits + 1) == 0;
  };
  if (strict) return set(bound, mask_of(nodes)) ? 0 : errno;
  if (nodes.size() > 1 && set(preferred_many, mask_of(nodes))) return 0;
  return set(preferred, mask_of({nodes.front()})) ? 0 : errno;
}

}  // namespace gpuseat
