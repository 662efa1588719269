// This file words the place on a card at which one of the tests of `gpuseat check` went wrong.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/cpu_text.hpp"
#include "model/scan.hpp"

namespace gpuseat {

/// Returns where a card gave a wrong result, as in ", on multiprocessor 17", or "" if that is
/// unknown. `processors` must be in ascending order, and `address` is the first bad address.
inline std::string fault_location(Vendor vendor, const std::vector<int>& processors,
                                  std::optional<std::uint64_t> address) {
  std::string text;
  if (!processors.empty()) {
    text = fmt::format(", on {}{} {}", vendor == Vendor::amd ? "compute unit" : "multiprocessor",
                       processors.size() > 1 ? "s" : "", ranges_text(processors));
  }
  if (address) text += fmt::format(", first at address {:#x}", *address);
  return text;
}

}  // namespace gpuseat
