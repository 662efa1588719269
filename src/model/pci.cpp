#include "model/pci.hpp"

#include "model/text.hpp"

namespace gpuseat {

std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

std::optional<PciNumbers> parse_pci_address(std::string_view text) {
  auto parts = split(trim(text), ':');
  if (parts.size() == 2) parts.insert(parts.begin(), "0");
  if (parts.size() != 3) return std::nullopt;
  const auto slot = split(parts[2], '.');
  if (slot.size() != 2) return std::nullopt;
  const auto domain = parse_number<unsigned>(parts[0], 16);
  const auto bus = parse_number<unsigned>(parts[1], 16);
  const auto device = parse_number<unsigned>(slot[0], 16);
  const auto function = parse_number<unsigned>(slot[1], 16);
  if (!domain || !bus || !device || !function) return std::nullopt;
  return PciNumbers{*domain, *bus, *device, *function};
}

std::string normal_pci_address(std::string_view text) {
  const auto at = parse_pci_address(text);
  return at ? pci_address(at->domain, at->bus, at->device, at->function) : "";
}

bool pci_before(std::string_view left, std::string_view right) {
  return std::pair(left.size(), left) < std::pair(right.size(), right);
}

std::optional<Vendor> gpu_vendor(unsigned class_id, unsigned vendor_id, unsigned device_id) {
  const bool display = class_id >> 8U == 0x03;
  const bool accelerator = class_id >> 8U == 0x12;  // as the MI300A is; Intel's are NPUs and FPGAs
  // ES1000 (two ids) and Rage XL: servers' console chips from ATI.
  const bool console = device_id == 0x515e || device_id == 0x5969 || device_id == 0x4752;
  if (vendor_id == 0x10de && (display || accelerator)) return Vendor::nvidia;
  if (vendor_id == 0x1002 && (display || accelerator) && !console) return Vendor::amd;
  if (vendor_id == 0x8086 && display) return Vendor::intel;
  return std::nullopt;
}

}  // namespace gpuseat
