#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <gpuseat/gpu.hpp>

namespace gpuseat {

struct PciNumbers {
  unsigned domain, bus, device, function;
};

/// As sysfs spells it: "0000:c1:00.0".
std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function);
/// Reads any tool's spelling, such as NVML's "00000000:C1:00.0".
std::optional<PciNumbers> parse_pci_address(std::string_view text);
/// Any tool's spelling as sysfs spells it; else empty.
std::string normal_pci_address(std::string_view text);
/// Numeric order. Domains of more than four digits exist (Intel VMD, Azure).
bool pci_before(std::string_view left, std::string_view right);
/// Whose GPU a PCI function is. Console chips and other devices are nobody's.
std::optional<Vendor> gpu_vendor(unsigned class_id, unsigned vendor_id, unsigned device_id);
/// Intel puts its integrated GPU at one fixed address.
inline bool is_intel_integrated(std::string_view pci) { return pci == "0000:00:02.0"; }
/// Data Center GPU Max (Ponte Vecchio).
inline bool is_xe_hpc(unsigned device_id) {
  return (device_id >= 0x0bd0 && device_id <= 0x0bdb) || device_id == 0x0b69 || device_id == 0x0b6e;
}

}  // namespace gpuseat
