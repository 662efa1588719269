// These functions generate machines for the property tests and the planning benchmark.
#pragma once

#include "base/pci.hpp"
#include "discovery/rules/visibility.hpp"
#include "model/names.hpp"
#include "placement/decide.hpp"

namespace gpuseat::testing {

struct Shape {
  int packages = 1;
  int numa_per_package = 1;
  int cores_per_numa = 1;
  int threads = 1;
};

inline Machine make_cpus(const Shape& shape) {
  Machine machine;
  const int nodes = shape.packages * shape.numa_per_package;
  const int cores = nodes * shape.cores_per_numa;
  machine.packages.resize(static_cast<std::size_t>(shape.packages));
  for (int core = 0; core < cores; ++core) {
    CpuSet& threads = machine.cores.emplace_back();
    for (int thread = 0; thread < shape.threads; ++thread) threads.insert(core + thread * cores);
    const int node = core / shape.cores_per_numa;
    if (core % shape.cores_per_numa == 0) machine.numa_nodes.push_back({node, {}});
    machine.numa_nodes.back().cpus |= threads;
    machine.packages[static_cast<std::size_t>(node / shape.numa_per_package)] |= threads;
    machine.cpus |= threads;
  }
  return machine;
}

inline Device& add_gpu(Machine& machine, Vendor vendor, const CpuSet& near) {
  const auto number = static_cast<unsigned>(machine.gpus.size());
  machine.driver(vendor).loaded = true;
  Device& gpu = machine.gpus.emplace_back();
  gpu.vendor = vendor;
  gpu.pci = pci_address(0, number + 1, 0, 0);
  gpu.id = device_id(vendor, gpu.pci);
  gpu.uuid = fmt::format("GPU-{:02x}{:014x}", number + 1, number);
  gpu.index = gpu.driver_order = static_cast<int>(number);
  gpu.near_cpus = near;
  return gpu;
}

inline Scan scan_of(const Machine& machine, const Environment& environment) {
  Scan scan{machine, environment, {}, machine.gpus.front().vendor};
  for (const Vendor vendor : vendors) scan.view(vendor) = predict(machine, environment, vendor);
  return scan;
}

inline Plan plan_of(const Scan& scan, int ranks, const CpuSet& pool) {
  return decide(scan, planned_peers(scan, ranks, pool), {}).plan;
}

inline Seat seat_of(const Scan& scan, const Identity& self) {
  return decide(scan, peers_from_launcher(scan, self, {}), {}).plan.seats.front();
}

}  // namespace gpuseat::testing
