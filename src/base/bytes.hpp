// These functions read from the contents of a binary file that may be truncated or damaged.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace gpuseat {

/// Returns up to `size` bytes starting at `offset`, or fewer if `bytes` ends first.
inline std::string_view bytes_at(std::string_view bytes, std::uint64_t offset,
                                 std::uint64_t size = std::string_view::npos) {
  return offset > bytes.size() ? std::string_view() : bytes.substr(offset, size);
}

/// Reads a Value at `offset`, in native byte order. Returns zero if it extends past the end.
template <typename Value>
Value value_at(std::string_view bytes, std::uint64_t offset) {
  Value value{};
  const std::string_view part = bytes_at(bytes, offset, sizeof value);
  if (part.size() == sizeof value) std::memcpy(&value, part.data(), sizeof value);
  return value;
}

}  // namespace gpuseat
