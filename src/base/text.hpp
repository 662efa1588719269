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

/// Splits `text` at each `separator`, keeping empty pieces. Empty text has no pieces at all. The
/// pieces point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
/// Returns `text` without its leading UTF-8 byte order mark, if it has one.
inline std::string_view without_bom(std::string_view text) {
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}
/// Returns the text with its CRLF or CR line endings converted to LF.
std::string with_unix_line_ends(std::string_view original);
std::string lower(std::string_view text);
/// Returns the part of `path` after its last slash.
inline std::string_view file_name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

/// Parses all of `text` as an integer. Returns nullopt if it is invalid or out of range.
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

/// Returns the number that follows `prefix` in `name`, such as 128 for "renderD" and "renderD128".
inline std::optional<int> number_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix) || name.substr(prefix.size()).starts_with('-')) return std::nullopt;
  return parse_number(name.substr(prefix.size()));
}

template <typename Range, typename Format>
std::string join(const Range& items, std::string_view separator, Format to_piece) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    text += fmt::format("{}", to_piece(item));
    before = separator;
  }
  return text;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return item; });
}

/// Formats a count with its noun in the singular or plural, such as "1 GPU" or "2 GPUs".
std::string counted(std::size_t count, std::string_view noun);
/// Formats a size in the largest unit that divides it exactly, such as "64 MiB".
std::string size_text(std::uint64_t bytes);
/// Formats a size as a number of GiB with one decimal and no unit, such as "79.2".
std::string gib_text(std::uint64_t bytes);
/// Formats a duration coarsely, such as "45s", "12m", "3h05m" or "2d03h".
std::string duration_text(std::chrono::milliseconds time);
/// Formats a duration in seconds, such as "0.5 s".
std::string seconds_text(std::chrono::milliseconds time);
/// Returns `text` with every byte outside printable ASCII escaped, so that stray bytes are visible.
std::string escaped(std::string_view text);
/// Returns a user's text ready to insert in a message: escaped, quoted, and truncated if long.
std::string excerpt(std::string_view text);
/// Formats a UUID as "01234567-89ab-cdef-0123-456789abcdef". Returns "" if all its bytes are zero.
std::string uuid_text(const std::array<unsigned char, 16>& bytes);
/// Returns a UUID in lower case, without dashes or a prefix of "GPU-" or "MIG-".
std::string bare_uuid(std::string_view uuid);
/// Returns the version in a shared library's file name, such as "580.178.04" for
/// "libcuda.so.580.178.04". Returns an empty string if no version with a dot follows ".so.".
std::string version_in_name(std::string_view file);
/// Quotes `text`, if necessary, so that a shell reads it as a single word.
std::string shell_quote(std::string_view text);

}  // namespace gpuseat
