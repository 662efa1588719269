// One table defines every setting. The command's flags, the GPUSEAT_* variables, the names in the
// site's configuration file, and the options of C and Python are all derived from it.
#pragma once

#include <span>

#include "settings/settings.hpp"

namespace gpuseat {

/// ValueKind classifies a setting's value. A `word` is one of a fixed set of names, and an `amount`
/// is a size or time with a unit.
enum class ValueKind { on_off, whole_number, seconds, word, text, amount };

/// A ValueType describes how a setting's value is parsed and shown in the help.
struct ValueType {
  ValueKind kind;
  /// `words` returns an enumeration's choices, such as "own|first|all", or "" for any other type.
  std::string (*words)();
  /// `parse` parses `text` into its member of Settings. If `text` is invalid, it throws an error
  /// that calls the setting `name`.
  void (*parse)(Settings&, std::string_view name, std::string_view text);
};

struct Setting {
  std::string_view flag;
  Group group;
  ValueType type;
  /// `placeholder` stands for the value in the help, such as "N". It is empty for an enumeration or
  /// a switch.
  std::string_view placeholder;
  std::string_view help;
  /// If `names` is set, it returns a list of valid values to append to the help text.
  std::string (*names)() = nullptr;
  /// `outermost_only` is true if the setting describes the ranks of the outermost launcher. Ranks
  /// that are started by a program under `gpuseat run` then don't inherit the setting.
  bool outermost_only = false;
  /// `in_cpp` is how messages write the setting for C++, if that differs from the flag's name.
  std::string_view in_cpp{};
  /// `in_python` is how messages write the setting for Python, if that differs from the flag's
  /// name.
  std::string_view in_python{};

  /// Returns the setting's name as an identifier, such as "gpus_per_rank".
  [[nodiscard]] std::string identifier() const;
  /// Returns the setting's environment variable, such as "GPUSEAT_GPUS_PER_RANK".
  [[nodiscard]] std::string variable() const;
  /// Throws if `text` is not a valid value. The error calls the setting `name`.
  void validate(std::string_view name, std::string_view text) const;
};

std::span<const Setting> settings_table();
/// Returns the setting whose flag, identifier or environment variable is `name`, ignoring case.
/// Returns null if there is none.
const Setting* find_setting(std::string_view name);

/// Returns the usage error "NAME can't be 'TEXT'.", with `fix` as its advice.
Error bad_value(std::string_view name, std::string_view text, std::string fix);
/// Parses yes/no, true/false, on/off or 1/0. Like the parsers below, it throws a usage error that
/// names the setting `name` if `text` is invalid.
bool parse_switch(std::string_view name, std::string_view text);
int parse_whole_number(std::string_view name, std::string_view text);
std::chrono::milliseconds parse_seconds(std::string_view name, std::string_view text);
/// Parses a duration: a number of seconds, or numbers with the units s, m, h or d, as in "1h30m".
std::chrono::milliseconds parse_time(std::string_view name, std::string_view text);
/// Parses a size in bytes, such as "64M". K, M and G are powers of 1024, as in nccl-tests.
std::uint64_t parse_size(std::string_view name, std::string_view text);

}  // namespace gpuseat
