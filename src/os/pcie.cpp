#include "os/pcie.hpp"

#include <algorithm>

#include "base/pci.hpp"
#include "os/sysfs.hpp"

namespace gpuseat {
namespace {

struct Port {
  unsigned vendor = 0;
  std::optional<int> width;
  std::optional<int> max_width;
  std::optional<double> gigatransfers;
};

/// Returns whether these PCI ids belong to a bridge that a hypervisor emulates, whose link values
/// say nothing about the real link. The ids are those of QEMU, VMware and Amazon, and of two old
/// Intel and Texas Instruments chips that QEMU emulates.
bool is_emulated(unsigned vendor, unsigned device) {
  return vendor == 0x1b36 || vendor == 0x15ad || vendor == 0x1d0f ||
         (vendor == 0x8086 && device == 0x3420) ||
         (vendor == 0x104c && (device == 0x8232 || device == 0x8233));
}

Port read_port(const Files& files, const std::string& folder) {
  const unsigned vendor = read_hex(files, folder + "/vendor");
  if (is_emulated(vendor, read_hex(files, folder + "/device"))) return {};
  const auto width = [&](const char* name) -> std::optional<int> {
    // A GPU that has fallen off the bus reads as all ones, which gives a width above this maximum.
    constexpr int widest = 32;
    const int lanes = parse_number(files.text(folder + name)).value_or(0);
    if (lanes < 1 || lanes > widest) return std::nullopt;
    return lanes;
  };
  // The maximum link speed is read because the current speed drops while the GPU is idle.
  const std::string speed = files.text(folder + "/max_link_speed");
  return {vendor, width("/current_link_width"), width("/max_link_width"),
          parse_real(speed.substr(0, speed.find(' ')))};
}

}  // namespace

void read_link(const Files& files, Device& gpu) {
  if (gpu.pci.empty() || gpu.chip_to_chip) return;
  std::vector<Port> path;
  std::string folder = "/sys/devices";
  const std::string bridges = bridges_of(files, gpu.pci);
  for (const auto bridge : split(bridges, '/')) {
    folder += fmt::format("/{}", bridge);
    // The bridge is looked up by its PCI address first, because Arm hosts keep the PCI tree under
    // /sys/devices/platform and not directly under /sys/devices.
    const std::string listed = pci_folder(std::string(bridge));
    if (parse_pci_address(bridge))
      path.push_back(read_port(files, files.exists(listed) ? listed : folder));
  }
  path.push_back(read_port(files, pci_folder(gpu.pci)));
  // AMD and Intel cards contain a PCIe switch, and the link below it reports a fixed width: x16 on
  // AMD and x1 on Arc (Linux 6, amdgpu_device_gpu_bandwidth). The loop drops those internal links
  // from the path. It never drops the root port, which is not part of a card.
  while (path.size() > 3 && path[path.size() - 2].vendor == path.back().vendor &&
         path[path.size() - 3].vendor == path.back().vendor)
    path.resize(path.size() - 2);
  gpu.link_width = path.back().width;
  gpu.max_link_width = path.back().max_width;
  gpu.link_gigatransfers = path.back().gigatransfers;
  for (const Port& port : path) {
    if (port.width && gpu.link_width) gpu.link_width = std::min(gpu.link_width, port.width);
    if (port.gigatransfers && gpu.link_gigatransfers)
      gpu.link_gigatransfers = std::min(gpu.link_gigatransfers, port.gigatransfers);
  }
}

}  // namespace gpuseat
