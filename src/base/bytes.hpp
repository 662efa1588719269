// Reads of a binary file that may be cut short or damaged.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace gpuseat {

/// As much of that range as there is.
inline std::string_view bytes_at(std::string_view bytes, std::uint64_t offset,
                                 std::uint64_t size = std::string_view::npos) {
  return offset > bytes.size() ? std::string_view() : bytes.substr(offset, size);
}

/// In this machine's byte order. All zero past the end.
template <typename Value>
Value value_at(std::string_view bytes, std::uint64_t offset) {
  Value value{};
  const std::string_view part = bytes_at(bytes, offset, sizeof value);
  if (part.size() == sizeof value) std::memcpy(&value, part.data(), sizeof value);
  return value;
}

}  // namespace gpuseat
