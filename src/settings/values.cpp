// These functions parse settings' values, which flags, variables and the site's file write alike.
#include <algorithm>

#include "settings/table.hpp"

namespace gpuseat {

Error bad_value(std::string_view name, std::string_view text, std::string fix) {
  return usage_error(fmt::format("{} can't be {}.", name, excerpt(text)), std::move(fix));
}

bool parse_switch(std::string_view name, std::string_view text) {
  const std::string word = lower(trim(text));
  if (is_one_of(word, {"yes", "1", "true", "on"})) return true;
  if (is_one_of(word, {"no", "0", "false", "off"})) return false;
  throw bad_value(name, text, "Give yes or no.");
}

int parse_whole_number(std::string_view name, std::string_view text) {
  if (const auto number = parse_number(trim(text))) return *number;
  throw bad_value(name, text, "Give a whole number.");
}

std::chrono::milliseconds parse_seconds(std::string_view name, std::string_view text) {
  constexpr double day = 86'400;
  const double seconds = parse_real(trim(text)).value_or(0);
  if (!(seconds > 0) || seconds > day)
    throw bad_value(name, text, "Give a number of seconds, above 0 and up to 86400.");
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

std::chrono::milliseconds parse_time(std::string_view name, std::string_view text) {
  constexpr std::array seconds_in{1, 60, 3600, 86'400};
  constexpr std::array units{"s sec", "m min", "h hr", "d day days"};
  const std::string word = lower(trim(text));
  double seconds = parse_real(word).value_or(word.empty() ? -1 : 0);
  for (std::string_view rest = parse_real(word) ? "" : std::string_view(word); !rest.empty();) {
    const auto number = rest.substr(0, rest.find_first_not_of("0123456789."));
    rest.remove_prefix(number.size());
    const auto unit = rest.substr(0, rest.find_first_of("0123456789."));
    rest.remove_prefix(unit.size());
    const auto* known = std::ranges::find_if(units, [&](const char* names) {
      return !trim(unit).empty() && std::ranges::count(split(names, ' '), trim(unit)) > 0;
    });
    const auto amount = parse_real(number);
    seconds += known != units.end() && amount
                   ? *amount * seconds_in.at(static_cast<std::size_t>(known - units.begin()))
                   : std::numeric_limits<double>::quiet_NaN();
  }
  if (!(seconds >= 0) || seconds > 365 * seconds_in.back())
    throw bad_value(name, text, "Give seconds, or a time such as 10m, 1h30m or 2d, up to 365d.");
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

std::uint64_t parse_size(std::string_view name, std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = lower(trim(text.substr(end)));
  const auto power = unit.empty() ? 0 : std::string_view("bkmg").find(unit[0]);
  const bool known =
      unit.size() <= 1 || unit.substr(1) == "b" || unit.substr(1) == "i" || unit.substr(1) == "ib";
  const double number = parse_real(text.substr(0, end)).value_or(0);
  const double bytes = known && power <= 3 ? number * (1U << (10 * power)) : 0;
  if (bytes < 1 || bytes > 0x1p40)
    throw bad_value(name, text, "Give a size from 1 to 1024G, such as 4K, 64M or 1G.");
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace gpuseat
