#include "base/pci.hpp"

#include "base/text.hpp"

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

}  // namespace gpuseat
