#include "cli/help.hpp"

#include <algorithm>

#include "cli/parse.hpp"

namespace gpuseat::cli {
namespace {

constexpr std::size_t widest = 100;

std::string entry(const std::string& term, std::string_view meaning, std::size_t column,
                  const Terminal& terminal) {
  const std::string lead = "  " + term + "  ";
  std::string text = terminal.paragraph(meaning, std::string(column, ' '));
  return lead.size() > column ? "  " + term + "\n" + text : text.replace(0, lead.size(), lead);
}

std::string examples_text(std::string_view examples, const Terminal& terminal) {
  return "\n" + terminal.paint("Examples:", Tone::bold) + "\n  " +
         join(split(examples, '\n'), "\n  ") + "\n";
}

}  // namespace

std::string overview(const Commands& commands, std::string_view prefix, Terminal terminal) {
  terminal.width = std::min(terminal.width, widest);
  std::string text = terminal.paragraph(
                         "gpuseat tells a process which GPUs it really has, gives each rank of a "
                         "job the right GPU and cores, and verifies the result.") +
                     "\nUsage: gpuseat COMMAND [FLAGS]\n\n" +
                     terminal.paint("Commands:", Tone::bold) + "\n";
  std::vector<std::string> examples;
  for (const auto& command : commands) {
    const Usage usage = command->usage();
    if (!usage.name.starts_with(prefix)) continue;
    text += entry(usage.name, usage.summary, 19, terminal);
    examples.emplace_back(split(usage.examples, '\n').front());
  }
  return text + examples_text(join(examples, "\n"), terminal) + "\n" +
         terminal.paragraph(
             "For a command's flags: gpuseat COMMAND --help. Also: gpuseat --version, --manual "
             "(roff), --completion (bash) and --findings (Markdown).");
}

std::string help_of(Command& command, Terminal terminal) {
  terminal.width = std::min(terminal.width, widest);
  const Usage usage = command.usage();
  std::string text =
      terminal.paragraph(usage.summary + ".") +
      fmt::format("\n{}\n\n{}\n",
                  trim(fmt::format("Usage: gpuseat {} [FLAGS] {}", usage.name, usage.operands)),
                  terminal.paint("Flags:", Tone::bold));
  for (const Flag& flag : flags_of(command)) {
    text += entry(std::string(trim(join(split(flag.names, ','), ", ") + " " + flag.value)),
                  flag.help, 28, terminal);
  }
  if (std::ranges::count(usage.settings.groups, Group::plan) > 0) {
    text += "\n";
    text += terminal.paragraph(
        "A flag that affects a rank's GPUs or CPUs defaults to GPUSEAT_<FLAG>, or else to its "
        "value in /etc/gpuseat.conf (or the file in GPUSEAT_CONFIG). Turn a switch off with =no.");
  }
  return text + examples_text(usage.examples, terminal);
}

}  // namespace gpuseat::cli
