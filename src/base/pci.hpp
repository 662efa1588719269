#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuseat {

struct PciNumbers {
  unsigned domain, bus, device, function;
};

/// Formats a PCI address as sysfs does, such as "0000:c1:00.0".
std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function);
/// Parses a PCI address in any tool's format, such as NVML's "00000000:C1:00.0".
std::optional<PciNumbers> parse_pci_address(std::string_view text);
/// Converts a PCI address to the format of sysfs. Returns an empty string if `text` is invalid.
std::string normal_pci_address(std::string_view text);
/// Returns whether PCI address `left` is numerically below `right`. A plain string comparison would
/// be wrong, because some domains have more than four digits (Intel VMD, Azure).
bool pci_before(std::string_view left, std::string_view right);

struct PciIds {
  unsigned class_id, vendor, device;

  [[nodiscard]] bool is_display() const { return class_id >> 8U == 0x03; }
  [[nodiscard]] bool is_accelerator() const { return class_id >> 8U == 0x12; }
};

}  // namespace gpuseat
