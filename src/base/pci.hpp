#pragma once

#include <optional>
#include <string>
#include <string_view>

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

struct PciIds {
  unsigned class_id, vendor, device;

  [[nodiscard]] bool is_display() const { return class_id >> 8U == 0x03; }
  [[nodiscard]] bool is_accelerator() const { return class_id >> 8U == 0x12; }
};

}  // namespace gpuseat
