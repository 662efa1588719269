#include "settings/settings.hpp"

#include <algorithm>

#include "settings/table.hpp"

namespace gpuseat {
namespace {

/// Returns all the values that the caller gave for `setting`. Without any, returns the value of its
/// variable, or else its last line in the site's file. That file does not count if the variable is
/// set but empty, or for an `outermost_only` setting inside another `gpuseat run`.
Choices choices_for(const Setting& setting, const Choices& given, const Environment& environment,
                    const Choices& site) {
  Choices found;
  const auto collect = [&](const Choices& layer) {
    std::ranges::copy_if(layer, std::back_inserter(found),
                         [&](const Choice& each) { return each.flag == setting.flag; });
  };
  collect(given);
  if (!found.empty()) return found;
  const std::string variable = setting.variable();
  if (const auto value = trim(environment.get(variable)); !value.empty())
    return {{std::string(setting.flag), std::string(value), Origin::variable, variable}};
  // A user sets the variable to an empty string to cancel the value in the site's file.
  if (environment.has(variable)) return {};
  if (!setting.outermost_only || !environment.has("GPUSEAT_SEAT")) collect(site);
  // A later line of the site's file replaces an earlier one.
  return found.empty() ? found : Choices{found.back()};
}

std::string spell_in_cpp(const Setting& setting, std::string_view value) {
  if (!setting.in_cpp.empty()) return std::string(setting.in_cpp);
  const std::string name = setting.identifier();
  if (value.empty()) return "options." + name;
  switch (setting.type.kind) {
    case ValueKind::word:
      // The enum type has the option's name with a capital, as in `options.ask = Ask::always`.
      return fmt::format("options.{0} = {1}{2}::{3}", name,
                         static_cast<char>(name.front() - 'a' + 'A'), name.substr(1), value);
    case ValueKind::seconds: return fmt::format("options.{} = {}s", name, value);
    case ValueKind::text:
      return setting.placeholder == "LIST"
                 ? fmt::format("options.{} = CpuSet::parse(\"{}\")", name, value)
                 : fmt::format("options.{} = \"{}\"", name, value);
    default: return fmt::format("options.{} = {}", name, value);
  }
}

std::string spell_in_python(const Setting& setting, std::string_view value) {
  if (!setting.in_python.empty()) return std::string(setting.in_python);
  const ValueKind kind = setting.type.kind;
  if (kind == ValueKind::on_off) return setting.identifier() + "=True";
  if (value.empty()) return setting.identifier();
  const char* quote = kind == ValueKind::word || kind == ValueKind::text ? "\"" : "";
  return fmt::format("{0}={1}{2}{1}", setting.identifier(), quote, value);
}

}  // namespace

std::string spell(Language language, std::string_view flag, std::string_view value) {
  const Setting* setting = find_setting(flag);
  if (setting == nullptr || language == Language::command)
    return fmt::format("{}{}{}", flag, value.empty() ? "" : " ", value);
  if (language == Language::cpp) return spell_in_cpp(*setting, value);
  if (language == Language::python) return spell_in_python(*setting, value);
  if (setting->type.kind == ValueKind::on_off) value = "yes";
  const std::string assigned = value.empty() ? "" : fmt::format("={}", value);
  if (language == Language::c) return "the option " + setting->identifier() + assigned;
  const bool argument = flag == "--local-rank" || flag == "--local-size" || flag == "--bind";
  return argument ? "the argument " + setting->identifier() + assigned
                  : setting->variable() + assigned;
}

Origin Settings::origin_of(std::string_view flag) const {
  const auto found = std::ranges::find(chosen, flag, &Choice::flag);
  return found != chosen.end() ? found->origin : Origin::built_in;
}

std::string Settings::name_as_set(std::string_view flag) const {
  const auto found = std::ranges::find(chosen, flag, &Choice::flag);
  if (found == chosen.end() || found->origin == Origin::caller) return spell(flag);
  return found->origin == Origin::variable ? found->place
                                           : fmt::format("{} ({})", flag.substr(2), found->place);
}

Settings resolve_settings(const Choices& given, const Environment& environment,
                          const SiteFile& site, const CommandSettings& command, Language language) {
  Settings settings;
  settings.language = language;
  settings.findings = site.findings;
  for (const Setting& setting : settings_table()) {
    if (std::ranges::count(command.groups, setting.group) == 0) continue;
    for (const Choice& choice : choices_for(setting, given, environment, site.choices)) {
      settings.chosen.push_back(choice);
      const std::string name = settings.name_as_set(setting.flag);
      if (std::ranges::count(command.ignored, setting.flag) > 0) {
        setting.validate(name, choice.value);
      } else {
        setting.type.parse(settings, name, choice.value);
      }
    }
  }
  for (const auto& [flag, value, replaces] : command.defaults) {
    if (settings.origin_of(flag) <= replaces) find_setting(flag)->type.parse(settings, flag, value);
  }
  return settings;
}

Choices choices_to_report(const Settings& settings) {
  Choices choices = settings.chosen;
  std::erase_if(choices, [](const Choice& each) {
    return each.flag == "--machine" && each.origin == Origin::caller;
  });
  return choices;
}

std::string source_of(const Choice& choice) {
  return choice.origin == Origin::caller ? "flag" : choice.place;
}

std::string choices_text(const Choices& choices) {
  return join(choices, ", ", [](const Choice& choice) {
    return fmt::format("{}={} ({})", choice.flag.substr(2), choice.value, source_of(choice));
  });
}

}  // namespace gpuseat
