#include "helper/hwloc_devices.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "model/names.hpp"
#include "model/pci.hpp"

namespace gpuseat {
namespace {

using Objects = std::vector<hwloc_obj_t>;

std::string_view name_of(hwloc_obj_t object) { return object->name != nullptr ? object->name : ""; }

std::string bridges_of(hwloc_obj_t pci) {
  std::string path;
  for (hwloc_obj_t up = pci->parent; up->type == HWLOC_OBJ_BRIDGE; up = up->parent) {
    path.insert(0, fmt::format("{}{}", up->logical_index, path.empty() ? "" : "/"));
  }
  return path;
}

Objects children_of(hwloc_obj_t parent) {
  Objects children;
  for (hwloc_obj_t child = parent->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type == HWLOC_OBJ_OS_DEVICE) children.push_back(child);
  }
  return children;
}

/// The children called `prefix`N, by N.
std::map<int, hwloc_obj_t> numbered(hwloc_obj_t parent, std::string_view prefix) {
  std::map<int, hwloc_obj_t> found;
  for (hwloc_obj_t child : children_of(parent)) {
    if (const auto number = number_after(prefix, name_of(child))) found[*number] = child;
  }
  return found;
}

/// Empty for the zeros and words that stand in for an unknown value.
std::string identity_of(hwloc_obj_t object, const char* name) {
  const std::string value = info_of(object, name);
  const bool blank = value.find_first_not_of("0x-") == std::string::npos;
  return blank || value == "N/A" || lower(value) == "unknown" ? "" : value;
}

std::optional<std::uint64_t> kibibytes_of(hwloc_obj_t object, const char* name) {
  const std::string text = info_of(object, name);
  const auto size =
      parse_number<std::uint32_t>(text.substr(0, text.find_first_not_of("0123456789")));
  if (size.value_or(0) == 0) return std::nullopt;
  return std::uint64_t{size.value_or(0)} << 10U;
}

void add_nvidia(hwloc_obj_t pci, Device gpu, Machine& machine) {
  for (const auto& [number, cuda] : numbered(pci, "cuda")) {
    gpu.name = info_of(cuda, "GPUModel");
    gpu.memory_bytes = kibibytes_of(cuda, "CUDAGlobalMemorySize");
  }
  for (const auto& [number, nvml] : numbered(pci, "nvml")) {
    gpu.index = number;
    if (!info_of(nvml, "GPUModel").empty()) gpu.name = info_of(nvml, "GPUModel");
    gpu.uuid = identity_of(nvml, "NVIDIAUUID");
    gpu.serial = identity_of(nvml, "NVIDIASerial");
  }
  machine.gpus.push_back(std::move(gpu));
}

void add_amd(hwloc_obj_t pci, Device gpu, Machine& machine) {
  const auto devices = numbered(pci, "rsmi");
  if (devices.empty()) machine.gpus.push_back(gpu);
  const std::string card = gpu.id;
  int partition = 0;
  for (const auto& [number, rsmi] : devices) {
    // Only a card's first partition is given a name and a serial.
    if (!info_of(rsmi, "GPUModel").empty()) gpu.name = info_of(rsmi, "GPUModel");
    if (!identity_of(rsmi, "AMDSerial").empty()) gpu.serial = info_of(rsmi, "AMDSerial");
    const auto unique = parse_number<std::uint64_t>(info_of(rsmi, "AMDUUID"), 16).value_or(0);
    gpu.uuid = unique != 0 ? fmt::format("GPU-{:016x}", unique) : "";
    gpu.index = number;
    gpu.memory_bytes = kibibytes_of(rsmi, "RSMIVRAMSize");
    if (devices.size() > 1) {
      gpu.id = fmt::format("{}/{}", card, partition);
      gpu.partition = Partition{PartitionKind::amd, partition++};
    }
    machine.gpus.push_back(gpu);
  }
}

std::string level_zero_uuid(hwloc_obj_t object) {
  std::string uuid = identity_of(object, "LevelZeroUUID");
  if (uuid.size() != 32) return uuid;
  for (const std::size_t dash : {8, 13, 18, 23}) uuid.insert(dash, "-");
  return uuid;
}

/// A file made under FLAT has several zeN on one card; one made under COMPOSITE has zeN.M below
/// zeN.
void add_intel(hwloc_obj_t pci, Device gpu, Machine& machine) {
  Objects tiles;
  for (const auto& [number, device] : numbered(pci, "ze")) tiles.push_back(device);
  if (!tiles.empty()) {
    if (!identity_of(tiles[0], "LevelZeroModel").empty())
      gpu.name = info_of(tiles[0], "LevelZeroModel");
    gpu.serial = identity_of(tiles[0], "LevelZeroSerialNumber");
  }
  const bool flat = tiles.size() > 1 || (tiles.empty() && is_xe_hpc(gpu.model_id));
  if (flat) machine.driver(Vendor::intel).hierarchy = Hierarchy::flat;
  if (tiles.size() == 1) {
    gpu.uuid = level_zero_uuid(tiles[0]);
    tiles = children_of(tiles[0]);
  }
  gpu.parts = plain_tiles(static_cast<int>(tiles.size()));
  for (Part& tile : gpu.parts)
    tile.uuid = level_zero_uuid(tiles[static_cast<std::size_t>(tile.index)]);
  gpu.integrated = is_intel_integrated(gpu.pci);
  machine.gpus.push_back(std::move(gpu));
}

void add_gpu(const Topology& topology, hwloc_obj_t pci, Vendor vendor, Machine& machine) {
  Device gpu;
  gpu.vendor = vendor;
  gpu.pci = address_of(pci);
  gpu.id = device_id(vendor, gpu.pci);
  gpu.name = info_of(pci, "PCIDevice");
  gpu.model_id = pci->attr->pcidev.device_id;
  gpu.near_cpus = topology.cpus_of(pci);
  gpu.bridges = bridges_of(pci);
  machine.driver(vendor).loaded = true;
  if (vendor == Vendor::nvidia) add_nvidia(pci, gpu, machine);
  if (vendor == Vendor::amd) add_amd(pci, gpu, machine);
  if (vendor == Vendor::intel) add_intel(pci, gpu, machine);
}

void add_nics(const Topology& topology, hwloc_obj_t pci, Machine& machine) {
  constexpr unsigned cray = 0x17db;
  for (hwloc_obj_t device : children_of(pci)) {
    const bool fabric = device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS;
    if (!fabric && device->attr->osdev.type != HWLOC_OBJ_OSDEV_NETWORK) continue;
    const bool slingshot =
        pci->attr->pcidev.vendor_id == cray || name_of(device).starts_with("hsi");
    const NicKind other = slingshot ? NicKind::slingshot : NicKind::ethernet;
    const std::string state = info_of(device, "Port1State");
    machine.nics.push_back({std::string(name_of(device)), fabric ? NicKind::rdma : other,
                            state.empty() || state == "4", topology.cpus_of(pci), bridges_of(pci)});
  }
}

/// The file's own numbers where each GPU has one to itself, and else PCI order.
void number_gpus(Machine& machine, Vendor vendor) {
  std::vector<Device*> gpus;
  std::set<int> numbers;
  for (Device& gpu : machine.gpus) {
    if (gpu.vendor != vendor) continue;
    gpus.push_back(&gpu);
    if (gpu.index) numbers.insert(*gpu.index);
  }
  std::ranges::stable_sort(gpus, pci_before, &Device::pci);
  int place = 0;
  for (Device* gpu : gpus) {
    if (numbers.size() < gpus.size()) gpu->index = place;
    gpu->driver_order = gpu->index.value_or(place);
    ++place;
  }
}

}  // namespace

void read_devices(const Topology& topology, Machine& machine) {
  for (hwloc_obj_t pci : topology.objects(HWLOC_OBJ_PCI_DEVICE)) {
    const auto& ids = pci->attr->pcidev;
    if (const auto vendor = gpu_vendor(ids.class_id, ids.vendor_id, ids.device_id)) {
      add_gpu(topology, pci, *vendor, machine);
    } else {
      add_nics(topology, pci, machine);
    }
  }
  for (const Vendor vendor : vendors) number_gpus(machine, vendor);
}

}  // namespace gpuseat
