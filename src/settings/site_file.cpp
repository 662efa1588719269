#include "settings/site_file.hpp"

#include <algorithm>

#include "settings/table.hpp"

namespace gpuseat {
namespace {

constexpr std::size_t max_findings = 10;

Error bad_heading(std::string_view heading) {
  return {"bad-config"_code,
          fmt::format("{} is not a heading that selects hosts.", excerpt(heading)),
          "Write the heading as: [host gpu[01-16] login*]"};
}

struct NumberRange {
  unsigned low, high;
};

/// Parses ranges such as "01-16,20", as in Slurm's host lists. Returns none if `list` is invalid.
std::vector<NumberRange> number_ranges(std::string_view list) {
  std::vector<NumberRange> ranges;
  for (const auto item : split(list, ',')) {
    const auto dash = item.find('-');
    const auto low = parse_number<unsigned>(item.substr(0, dash));
    const auto high =
        dash == std::string_view::npos ? low : parse_number<unsigned>(item.substr(dash + 1));
    if (!low || !high || *low > *high) return {};
    ranges.push_back({*low, *high});
  }
  return ranges;
}

/// Returns whether `host` matches `pattern`, which may contain *, ? and numeric ranges such as
/// [01-16]. Throws if the pattern has any other special character.
bool host_matches(std::string_view pattern, std::string_view host) {
  // reached[i] is true if the pattern so far can match the first i characters of the host name.
  std::vector<bool> reached(host.size() + 1);
  reached[0] = true;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    std::vector<NumberRange> ranges;
    if (pattern[at] == '[' || pattern[at] == ']') {
      const auto close = pattern.find(']', at + 1);
      if (close != std::string_view::npos)
        ranges = number_ranges(pattern.substr(at + 1, close - at - 1));
      if (ranges.empty()) throw bad_heading(pattern);
      at = close;
    } else if (!contains("abcdefghijklmnopqrstuvwxyz0123456789.-_*?", pattern.substr(at, 1))) {
      throw bad_heading(pattern);
    }
    std::vector<bool> next(reached.size());
    for (std::size_t start = 0; start < reached.size(); ++start) {
      if (!reached[start]) continue;
      if (!ranges.empty()) {
        // A range must match a whole run of digits, so that gpu[1-4]* does not match gpu15.
        const auto end = std::min(host.find_first_not_of("0123456789", start), host.size());
        const auto number = parse_number<unsigned>(host.substr(start, end - start));
        const auto holds = [&](const NumberRange& range) {
          return number >= range.low && number <= range.high;
        };
        if (std::ranges::any_of(ranges, holds)) next[end] = true;
      } else if (pattern[at] == '*') {
        std::fill(next.begin() + static_cast<std::ptrdiff_t>(start), next.end(), true);
      } else if (start < host.size() && (pattern[at] == '?' || pattern[at] == host[start])) {
        next[start + 1] = true;
      }
    }
    reached = std::move(next);
  }
  return reached.back();
}

/// Returns whether a section heading such as "[host gpu[01-16] login*]" matches `host`, by its full
/// name or by the part before its first dot. Throws if the heading is invalid.
bool heading_matches(std::string_view heading, std::string_view host) {
  std::string words = lower(trim(heading.substr(1)));
  if (!heading.starts_with('[') || !words.ends_with(']')) throw bad_heading(heading);
  words.pop_back();
  // A comma separates patterns as a space does, except inside the brackets of a range.
  bool in_range = false;
  for (char& letter : words) {
    if (letter == '[' || letter == ']') in_range = letter == '[';
    if (letter == '\t' || (letter == ',' && !in_range)) letter = ' ';
  }
  auto patterns = split(words, ' ');
  std::erase(patterns, "");
  if (patterns.size() < 2 || patterns.front() != "host") throw bad_heading(heading);
  const std::string name = lower(host);
  // Test every pattern, even after a match, so that an invalid one is reported on every host.
  return std::count_if(patterns.begin() + 1, patterns.end(), [&](std::string_view pattern) {
           return host_matches(pattern, name) ||
                  host_matches(pattern, name.substr(0, name.find('.')));
         }) > 0;
}

/// Returns whether a line starts a section in the style of ssh_config or slurm.conf, such as "Host
/// login*".
bool is_foreign_heading(std::string_view line) {
  const std::string word = lower(line.substr(0, line.find_first_of(" \t=:")));
  return is_one_of(word, {"host", "hosts", "hostname", "match", "node", "nodes", "nodename"});
}

/// Returns `line` without its comment. A comment starts at an unquoted '#' or ';' that begins the
/// line or follows whitespace.
std::string_view without_comment(std::string_view line) {
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (quote == 0 && (letter == '#' || letter == ';') &&
               (at == 0 || trim(line.substr(at - 1, 1)).empty())) {
      return line.substr(0, at);
    }
  }
  return line;
}

Choice read_assignment(std::string_view line, const std::string& place) {
  const auto equals = line.find('=');
  const auto name = trim(line.substr(0, equals));
  if (equals == std::string_view::npos)
    throw Error("bad-config"_code, fmt::format("The line {} has no '='.", excerpt(line)),
                "Write the line as NAME = VALUE, such as: policy = block");
  const Setting* setting = find_setting(name);
  if (setting == nullptr) {
    throw Error(
        "bad-config"_code, fmt::format("There is no setting called {}.", excerpt(name)),
        fmt::format("Use one of: {}.", join(settings_table(), ", ", [](const Setting& each) {
                      return each.flag.substr(2);
                    })));
  }
  auto value = trim(line.substr(equals + 1));
  if (value.size() >= 2 && value.front() == value.back() && contains("\"'", value.substr(0, 1)))
    value = value.substr(1, value.size() - 2);
  if (value.starts_with('~') || contains(value, "$")) {
    throw Error(
        "bad-config"_code,
        fmt::format("{} would not be expanded, because no shell reads this file.", excerpt(value)),
        fmt::format("Write the full value, or export {} from a module or a profile.",
                    setting->variable()));
  }
  setting->validate(name, value);
  return {std::string(setting->flag), std::string(value), Origin::site, place};
}

}  // namespace

SiteFile parse_site_file(std::string_view text, const std::string& path, std::string_view host) {
  SiteFile file;
  if (contains(text, std::string_view("\0", 1))) {
    file.findings.push_back({"bad-config"_code, Severity::warning,
                             fmt::format("{} is not UTF-8 text.", path),
                             "Save the file as UTF-8: iconv -f UTF-16 -t UTF-8"});
    return file;
  }
  const std::string lines = with_unix_line_ends(without_bom(text));
  bool for_this_host = true;
  int number = 0;
  for (const auto whole_line : split(lines, '\n')) {
    const std::string place = fmt::format("{}:{}", path, ++number);
    const auto line = trim(without_comment(whole_line));
    if (line.empty()) continue;
    try {
      if (line.starts_with('[') || is_foreign_heading(line)) {
        // If the heading is invalid, the next statement throws, and the section applies to no host.
        for_this_host = false;
        for_this_host = heading_matches(line, host);
      } else if (const Choice choice = read_assignment(line, place); for_this_host) {
        file.choices.push_back(choice);
      }
    } catch (const Error& error) {
      if (file.findings.size() < max_findings)
        file.findings.push_back({"bad-config"_code, Severity::warning,
                                 place + ": " + error.finding().message, error.finding().fix});
    }
  }
  return file;
}

}  // namespace gpuseat
