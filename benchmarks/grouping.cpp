// This benchmark times a whole plan in which GPUs are grouped by their links, and reports the
// slowest number of ranks.
#include <algorithm>
#include <ctime>

#include "tests/unit/machines.hpp"

namespace {

using namespace gpuseat;  // NOLINT(*-build-using-namespace)

/// Returns a node of partitioned GPUs, like MI300X cards in CPX mode. Each card's partitions are
/// scattered through the GPU order, so that the planner must search for them.
Scan partitioned(int gpus) {
  Machine machine = testing::make_cpus({2, 1, 48, 2});
  for (int gpu = 0; gpu < gpus; ++gpu) {
    const std::string id =
        testing::add_gpu(machine, Vendor::nvidia, machine.numa_nodes.at(gpu * 2 / gpus).cpus).id;
    for (int other = 0; other < gpu; ++other)
      machine.links.push_back({machine.gpus.at(other).id, id, LinkKind::xgmi, 1,
                               (gpu - other) % (gpus / 8) == 0 ? 819 : 64});
  }
  return testing::scan_of(machine, {});
}

}  // namespace

int main() {  // NOLINT(*-exception-escape)
  for (const int gpus : {16, 64}) {
    const Scan scan = partitioned(gpus);
    double worst = 0;
    for (int ranks = 1; ranks < gpus; ++ranks) {
      for (const int each : {0, 2, 3, 4, 5, 8}) {
        if (ranks * each > gpus) continue;
        Settings settings;
        if (each > 0) settings.gpus_per_rank = each;
        const std::clock_t start = std::clock();
        decide(scan, planned_peers(scan, ranks, scan.machine.cpus), settings);
        worst = std::max(worst, 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
      }
    }
    fmt::print("{} {:.2f}\n", gpus, worst);
  }
}
