// The one table of settings. Flags, variables, the site's file, and the options of C and Python all
// come from it.
#pragma once

#include <span>

#include "settings/settings.hpp"

namespace gpuseat {

enum class ValueKind { on_off, whole_number, seconds, word, text, amount };

/// What follows from the type of a member of Settings.
struct ValueType {
  ValueKind kind;
  /// "own|first|all" for a word; else empty.
  std::string (*words)();
  /// `name` is what to blame if the text is bad.
  void (*take)(Settings&, std::string_view name, std::string_view text);
};

struct Setting {
  std::string_view flag;
  Group group;
  ValueType type;
  std::string_view placeholder;  ///< as the help shows a value that is no word
  std::string_view help;
  /// Names that the help lists after its text.
  std::string (*names)() = nullptr;
  /// Throws if a value of the right type is still of no use.
  void (*check)(const Settings&, std::string_view name) = nullptr;
  /// It speaks of the ranks of the outermost launcher, so ranks within a seat don't inherit it.
  bool outermost_only = false;
  // Where a library does not simply use the flag's name.
  std::string_view in_cpp{};
  std::string_view in_python{};

  /// "gpus_per_rank".
  [[nodiscard]] std::string identifier() const;
  /// "GPUSEAT_GPUS_PER_RANK".
  [[nodiscard]] std::string variable() const;
  void apply(Settings& settings, std::string_view name, std::string_view text) const;
  /// Throws if `text` is not a valid value. The error calls the setting `name`.
  void validate(std::string_view name, std::string_view text) const;
};

std::span<const Setting> settings_table();
/// By its flag, identifier or variable, in any case. Null if there is none.
const Setting* find_setting(std::string_view name);

// Values, as flags, variables and the site's file all write them. Each throws if the text is bad.
Error bad_value(std::string_view name, std::string_view text, std::string fix);
bool parse_switch(std::string_view name, std::string_view text);
int parse_whole_number(std::string_view name, std::string_view text);
std::chrono::milliseconds parse_seconds(std::string_view name, std::string_view text);
/// Seconds, or a number with s, m, h or d.
std::chrono::milliseconds parse_time(std::string_view name, std::string_view text);
/// K, M and G are powers of 1024, as in nccl-tests.
std::uint64_t parse_size(std::string_view name, std::string_view text);

}  // namespace gpuseat
