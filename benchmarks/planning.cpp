// This benchmark shows how the time to compute a plan grows with the product of ranks and cores.
#include <algorithm>
#include <ctime>

#include "tests/unit/machines.hpp"

namespace {

using namespace gpuseat;  // NOLINT(*-build-using-namespace)

constexpr int threads_per_core = 2;

/// Returns the CPU time of computing one plan, as the best of five runs. If `crowded` is true, all
/// GPUs are attached to NUMA nodes that hold only a quarter of the cores.
double milliseconds_for(int ranks, int cores, int gpus, bool crowded) {
  Machine machine = testing::make_cpus({2, gpus / 4, 2 * cores / gpus, threads_per_core});
  for (int gpu = 0; gpu < gpus; ++gpu) {
    testing::add_gpu(machine, Vendor::nvidia,
                     machine.numa_nodes.at(static_cast<std::size_t>(gpu / (crowded ? 8 : 2))).cpus);
  }
  const Scan scan = testing::scan_of(machine, {});
  std::array<double, 5> times{};
  for (double& time : times) {
    const std::clock_t start = std::clock();
    const Plan plan = testing::plan_of(scan, ranks, machine.cpus);
    time = 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  }
  return std::ranges::min(times);
}

}  // namespace

int main() {  // NOLINT(*-exception-escape)
  fmt::print("Ranks  Threads  GPUs  Locality  Plan ms  ns per rank and core\n");
  double worst = 0;
  for (const int ranks_per_thread_16 : {1, 8, 16}) {
    for (const bool crowded : {false, true}) {
      double first = 0;
      for (int scale = 1; scale <= 8; scale *= 2) {
        const int cores = 256 * scale;
        const int ranks = cores * threads_per_core * ranks_per_thread_16 / 16;
        const double time = milliseconds_for(ranks, cores, 8 * scale, crowded);
        const double unit = time * 1e6 / ranks / cores;
        if (scale == 1) first = unit;
        if (scale == 8) worst = std::max(worst, unit / first);
        fmt::print("{:5}  {:7}  {:4}  {:8}  {:7.2f}  {:20.1f}\n", ranks, cores * threads_per_core,
                   8 * scale, crowded ? "crowded" : "even", time, unit);
      }
    }
  }
  fmt::print("Growth over ranks times cores, at worst: {:.2f}\n", worst);
}
