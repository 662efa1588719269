// These functions create command-line flags. Each flag parses its value and stores it in `target`.
#pragma once

#include "cli/command.hpp"
#include "settings/table.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat::cli {

Flag switch_flag(const std::string& names, std::string help, bool& target);
Flag text_flag(const std::string& names, std::string value, std::string help, std::string& target);
Flag number_flag(const std::string& names, std::string help, std::optional<int>& target);
Flag seconds_flag(const std::string& name, std::string help, std::chrono::milliseconds& target);
Flag size_flag(const std::string& names, std::string help, std::uint64_t& target);
/// Returns the flag for a shared setting. The flag only appends its value to `choices`, and the
/// value is validated later, when the settings are resolved.
Flag setting_flag(const Setting& setting, Choices& choices);

/// Returns a flag whose value names an enumerator. `target` is an Enum or a std::optional<Enum>.
template <typename Enum, typename Target>
Flag choice_flag(const std::string& name, std::string help, Target& target) {
  return {name, join(spellings(Enum{}), "|"), std::move(help),
          [name, &target](const std::string& text) { target = parse_choice<Enum>(name, text); }};
}

/// Returns the first of a flag's comma-separated names, such as "-n" for "-n,--ranks".
inline std::string_view first_name(std::string_view names) {
  return names.substr(0, names.find(','));
}

}  // namespace gpuseat::cli
