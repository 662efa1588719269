#include "discovery/hwloc/hwloc_devices.hpp"

#include <algorithm>
#include <set>

#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

std::string_view name_of(hwloc_obj_t object) { return object->name != nullptr ? object->name : ""; }

std::string bridges_of(hwloc_obj_t pci) {
  std::string path;
  for (hwloc_obj_t up = pci->parent; up->type == HWLOC_OBJ_BRIDGE; up = up->parent) {
    path.insert(0, fmt::format("{}{}", up->logical_index, path.empty() ? "" : "/"));
  }
  return path;
}

std::vector<hwloc_obj_t> children_of(hwloc_obj_t parent) {
  std::vector<hwloc_obj_t> children;
  for (hwloc_obj_t child = parent->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type == HWLOC_OBJ_OS_DEVICE) children.push_back(child);
  }
  return children;
}

std::vector<OsDevice> os_devices_of(hwloc_obj_t parent) {
  std::vector<OsDevice> devices;
  for (hwloc_obj_t child : children_of(parent)) {
    OsDevice& device =
        devices.emplace_back(OsDevice{std::string(name_of(child)), {}, os_devices_of(child)});
    for (const hwloc_info_s& info : std::span(child->infos, child->infos_count))
      device.infos.emplace(info.name, trim(info.value));
  }
  return devices;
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
  traits_of(vendor).add_from_machine_file(std::move(gpu), os_devices_of(pci), machine);
}

void add_nics(const Topology& topology, hwloc_obj_t pci, Machine& machine) {
  // A Slingshot NIC is recognised by its PCI vendor ID. Its name alone is not enough, because sites
  // call any fast interface hsn or hsi.
  constexpr unsigned cray = 0x17db;
  constexpr unsigned hpe = 0x1590;
  const unsigned maker = pci->attr->pcidev.vendor_id;
  for (hwloc_obj_t device : children_of(pci)) {
    const bool fabric = device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS;
    if (!fabric && device->attr->osdev.type != HWLOC_OBJ_OSDEV_NETWORK) continue;
    const bool slingshot = maker == cray || (maker == hpe && name_of(device).starts_with("hs"));
    const NicKind other = slingshot ? NicKind::slingshot : NicKind::ethernet;
    const std::string state = info_of(device, "Port1State");
    machine.nics.push_back({std::string(name_of(device)), fabric ? NicKind::rdma : other,
                            state.empty() || state == "4", topology.cpus_of(pci), bridges_of(pci)});
  }
}

/// Sets the index and driver order of one vendor's GPUs. It keeps the indices from the machine file
/// if every GPU has a distinct one, and otherwise numbers the GPUs in PCI order.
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
    if (const auto vendor = gpu_vendor({ids.class_id, ids.vendor_id, ids.device_id})) {
      add_gpu(topology, pci, *vendor, machine);
    } else {
      add_nics(topology, pci, machine);
    }
  }
  for (const Vendor vendor : vendors) number_gpus(machine, vendor);
}

}  // namespace gpuseat
