#include "model/machine.hpp"

#include <algorithm>

#include "base/pci.hpp"

namespace gpuseat {

std::vector<Device> devices_of(const Machine& machine, Vendor vendor) {
  std::vector<Device> devices;
  devices.reserve(machine.gpus.size());
  for (const Device& device : machine.gpus) {
    if (device.vendor == vendor) devices.push_back(device);
  }
  if (!std::ranges::is_sorted(devices, {}, &Device::driver_order))
    std::ranges::stable_sort(devices, {}, &Device::driver_order);
  return devices;
}

Device part_of(const Device& card, const Part& part) {
  Device device = card;
  device.parts.clear();
  device.id = card.id + "/" + part.key;
  device.partition = Partition{card.mig ? PartitionKind::mig : PartitionKind::tile, part.index};
  device.uuid = part.uuid;
  device.memory_bytes = part.memory_bytes;
  if (!part.name.empty()) device.name = part.name;
  return device;
}

std::string device_id(Vendor vendor, const std::string& pci) {
  return fmt::format("{}:{}", name_of(vendor), pci);
}

std::vector<Part> plain_tiles(int count) {
  std::vector<Part> tiles;
  for (int i = 0; count > 1 && i < count; ++i) tiles.push_back({i, fmt::format("tile{}", i)});
  return tiles;
}

int count_cores(const Machine& machine, const CpuSet& cpus) {
  return static_cast<int>(std::ranges::count_if(
      machine.cores, [&](const CpuSet& core) { return core.intersects(cpus); }));
}

CpuSet expand_to_whole(const std::vector<CpuSet>& parts, const CpuSet& cpus) {
  CpuSet whole;
  for (const CpuSet& part : parts) {
    if (part.intersects(cpus)) whole |= part;
  }
  return whole;
}

bool is_cpu_memory(const Machine& machine, const CpuSet& nodes) {
  return std::ranges::count_if(machine.numa_nodes, [&](const NumaNode& node) {
           return nodes.contains(node.id);
         }) == nodes.size();
}

std::vector<int> numa_nodes_of(const Machine& machine, const CpuSet& cpus) {
  std::vector<int> ids;
  for (const NumaNode& node : machine.numa_nodes) {
    if (node.cpus.intersects(cpus)) ids.push_back(node.id);
  }
  std::ranges::sort(ids);
  return ids;
}

void assign_smi_indices(std::vector<Device>& gpus) {
  std::vector<Device*> reachable;
  for (Device& gpu : gpus) {
    if (gpu.file.access == Access::ok && gpu.health != Health::excluded) reachable.push_back(&gpu);
  }
  std::ranges::stable_sort(reachable, pci_before, &Device::pci);
  int index = 0;
  for (Device* gpu : reachable) gpu->index = index++;
}

std::string card_name(const Gpu& gpu) {
  return fmt::format("{} (serial {})", describe(gpu), gpu.serial.empty() ? "unknown" : gpu.serial);
}

std::string smi_label(const Gpu& gpu) {
  if (!gpu.index) return "-";
  const bool within_card = gpu.partition && gpu.partition->kind != PartitionKind::amd;
  return within_card ? fmt::format("{}.{}", *gpu.index, gpu.partition->index)
                     : std::to_string(*gpu.index);
}

std::string describe(const Gpu& gpu) {
  std::string text = "GPU " + (gpu.pci.empty() ? gpu.id : gpu.pci);
  if (gpu.partition) {
    const std::array kinds{"MIG slice", "partition", "tile"};
    text += fmt::format(" {} {}", kinds.at(static_cast<std::size_t>(gpu.partition->kind)),
                        gpu.partition->index);
  }
  return text;
}

std::string place_text(const Gpu& gpu) {
  if (!gpu.partition) return gpu.pci;
  const std::array kinds{"mig", "part", "tile"};
  return fmt::format("{} {}{}", gpu.pci, kinds.at(static_cast<std::size_t>(gpu.partition->kind)),
                     gpu.partition->index);
}

}  // namespace gpuseat
