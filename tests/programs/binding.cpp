// This program checks the library's binding across forks and leases, on a node where two GPUs are
// near different CPUs. Usage: binding_test fork|oldest|newest|seat|thread|exit
#include <gpuseat/gpuseat.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <iostream>
#include <thread>

#include <gpuseat/gpuseat.hpp>

namespace {

std::string own_cpus() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  gpuseat::CpuSet cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.insert(cpu);
  }
  return cpus.to_string();
}

/// Returns the calling thread's memory policy, as its mode and the mask of its first NUMA nodes.
std::string own_memory_policy() {
  int mode = 0;
  std::array<unsigned long, 16> nodes{};
  syscall(SYS_get_mempolicy, &mode, nodes.data(), 1025, nullptr, 0);
  return std::to_string(mode) + ":" + std::to_string(nodes.front());
}

void print_state() { std::cout << own_cpus() << ' ' << own_memory_policy() << '\n'; }

gpuseat::Seat take_bound_seat(int rank) {
  gpuseat::SeatOptions options;
  options.bind = gpuseat::Bind::cpu;
  options.serials = false;
  return gpuseat::take_seat(rank, 2, options);
}

/// Forks repeatedly while another thread calls take_seat(). Prints 0 if take_seat() works in every
/// child, or 1 as soon as it fails or hangs in one.
void fork_during_calls() {
  constexpr int children = 300;
  constexpr unsigned seconds_until_hung = 10;
  std::atomic<bool> done = false;
  std::jthread busy([&] {
    while (!done) take_bound_seat(0);
  });
  int failed = 0;
  for (int child = 0; child < children && failed == 0; ++child) {
    const pid_t pid = fork();
    if (pid == 0) {
      alarm(seconds_until_hung);
      _exit(take_bound_seat(1).device == 1 ? 0 : 1);
    }
    int status = 0;
    waitpid(pid, &status, 0);
    if (status != 0) ++failed;
  }
  done = true;
  std::cout << failed << '\n';
}

/// Prints the CPUs and the memory policy at the start, and after each step.
void bind_twice(const std::string& order) {
  gpuseat::LeaseOptions options;
  options.bind = gpuseat::Bind::cpu_and_memory;
  print_state();
  gpuseat::Lease first = gpuseat::lease(options);
  print_state();
  if (order == "seat") {
    take_bound_seat(0);
    first.release();
    return print_state();
  }
  options.bind = gpuseat::Bind::cpu_and_strict_memory;
  gpuseat::Lease second = gpuseat::lease(options);
  print_state();
  (order == "oldest" ? first : second).release();
  print_state();
  (order == "oldest" ? second : first).release();
  print_state();
}

/// Takes and ends a lease on a thread that is pinned to one CPU, and prints both threads' states.
void lease_on_pinned_thread() {
  print_state();
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(gpuseat::CpuSet::parse(own_cpus()).to_vector().back(), &one);
    sched_setaffinity(0, sizeof one, &one);
    gpuseat::LeaseOptions options;
    options.bind = gpuseat::Bind::cpu;
    gpuseat::lease(options).release();
    print_state();
  }).join();
  print_state();
}

void print_code_of_failed_call() {
  int device = 0;
  gpuseat_take_seat(5, 2, GPUSEAT_BIND_CPU, &device);
  std::cout << gpuseat_last_code() << '\n';
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(*-exception-escape)
  const std::string test = argc > 1 ? argv[1] : "";
  if (test == "fork") {
    fork_during_calls();
  } else if (test == "thread") {
    lease_on_pinned_thread();
  } else if (test == "exit") {
    std::atexit(print_code_of_failed_call);
    print_code_of_failed_call();
  } else {
    bind_twice(test);
  }
}
