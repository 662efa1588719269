#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

namespace gpuseat {

/// Keeps empty pieces; empty text has none. The pieces point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
inline std::string_view without_bom(std::string_view text) {
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}
/// From CRLF or CR.
std::string with_unix_line_ends(std::string_view saved);
std::string lower(std::string_view text);
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

/// The whole of `text` as a number, or nothing.
template <typename Number = int>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  if (base == 16 && (text.starts_with("0x") || text.starts_with("0X"))) text.remove_prefix(2);
  Number value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return value;
}

std::optional<double> parse_real(std::string_view text);

/// The number in a name such as "renderD128".
inline std::optional<int> number_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix) || name.substr(prefix.size()).starts_with('-')) return std::nullopt;
  return parse_number(name.substr(prefix.size()));
}

template <typename Range, typename Spell>
std::string join(const Range& items, std::string_view separator, Spell spell) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    text += fmt::format("{}", spell(item));
    before = separator;
  }
  return text;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return item; });
}

/// "1 GPU", "2 GPUs".
std::string counted(std::size_t count, std::string_view noun);
/// "64 MiB": in the largest unit that leaves a whole number.
std::string size_text(std::uint64_t bytes);
/// "79.2".
std::string gib_text(std::uint64_t bytes);
/// "45s", "12m", "3h05m" or "2d03h".
std::string span_text(std::chrono::milliseconds time);
/// "0.5 s".
std::string seconds_text(std::chrono::milliseconds time);
/// Every byte outside printable ASCII as an escape, so that a stray one shows.
std::string escaped(std::string_view text);
/// Escaped, in quotes, and cut if it is long: for users' text inside a message.
std::string excerpt(std::string_view text);
/// Sixteen bytes as "01234567-89ab-cdef-0123-456789abcdef"; empty if they are all zero.
std::string uuid_text(const std::array<unsigned char, 16>& bytes);
/// "580.178.04" of ".../libcuda.so.580.178.04"; empty if the name has no such version.
std::string version_in_name(std::string_view file);
/// As one word of a shell command.
std::string shell_word(std::string_view text);

}  // namespace gpuseat
