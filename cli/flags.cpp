#include "cli/flags.hpp"

namespace gpuseat::cli {

Flag switch_flag(const std::string& names, std::string help, bool& target) {
  return {names, "", std::move(help), [names, &target](const std::string& text) {
            target = parse_switch(first_name(names), text);
          }};
}

Flag text_flag(const std::string& names, std::string value, std::string help, std::string& target) {
  // Reject an empty value, which usually comes from an unset shell variable. It would otherwise be
  // treated as if the flag were absent.
  auto take = [names, value, &target](const std::string& text) {
    if (text.empty())
      throw bad_value(first_name(names), text,
                      fmt::format("Give a {}, or leave the flag out.", value));
    target = text;
  };
  return {names, std::move(value), std::move(help), std::move(take)};
}

Flag number_flag(const std::string& names, std::string help, std::optional<int>& target) {
  return {names, "N", std::move(help), [names, &target](const std::string& text) {
            target = parse_whole_number(first_name(names), text);
          }};
}

Flag seconds_flag(const std::string& name, std::string help, std::chrono::milliseconds& target) {
  return {name, "SECONDS", std::move(help),
          [name, &target](const std::string& text) { target = parse_seconds(name, text); }};
}

Flag size_flag(const std::string& names, std::string help, std::uint64_t& target) {
  return {names, "SIZE", std::move(help), [names, &target](const std::string& text) {
            target = parse_size(first_name(names), text);
          }};
}

Flag setting_flag(const Setting& setting, Choices& choices) {
  return {std::string(setting.flag), setting.type.words() + std::string(setting.placeholder),
          std::string(setting.help) + (setting.names != nullptr ? ": " + setting.names() : ""),
          [&setting, &choices](const std::string& text) {
            choices.push_back({std::string(setting.flag), text});
          }};
}

}  // namespace gpuseat::cli
