// Kinds of flag.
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
/// It only notes the text, which is read when the settings are resolved.
Flag setting_flag(const Setting& setting, Choices& choices);

/// `target` is an Enum or an optional one.
template <typename Enum, typename Target>
Flag choice_flag(const std::string& name, std::string help, Target& target) {
  return {name, join(spellings(Enum{}), "|"), std::move(help),
          [name, &target](const std::string& text) { target = parse_choice<Enum>(name, text); }};
}

/// The first of "-n,--ranks".
inline std::string_view first_name(std::string_view names) {
  return names.substr(0, names.find(','));
}

}  // namespace gpuseat::cli
