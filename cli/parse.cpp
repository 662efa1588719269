// The only file that includes CLI11.
#include "cli/parse.hpp"

#include <CLI/CLI.hpp>

#include "cli/flags.hpp"

namespace gpuseat::cli {
namespace {

Error misuse(const Usage& usage, const std::string& message) {
  return {"bad-usage", message, fmt::format("See: gpuseat {} --help", usage.name)};
}

/// Sorts the words that are no flag's into operands and the program.
void take_rest(const Usage& usage, const Words& rest, Call& call) {
  auto word = rest.begin();
  for (; word != rest.end() && *word != "--"; ++word) {
    if (word->starts_with('-') && *word != "-") {
      throw misuse(usage, fmt::format("gpuseat {} has no flag {}.", usage.name, excerpt(*word)));
    }
    if (usage.execs == Execs::first_word) break;
    call.operands.push_back(*word);
  }
  if (word != rest.end() && *word == "--") ++word;
  Words& tail = usage.execs == Execs::never ? call.operands : call.program;
  tail.insert(tail.end(), word, rest.end());
  if (call.operands.size() > usage.most_operands) {
    throw misuse(usage, fmt::format("gpuseat {} has no use for {}.", usage.name,
                                    excerpt(call.operands[usage.most_operands])));
  }
}

}  // namespace

Flags flags_of(Command& command, bool& json, bool& help) {
  Flags flags = command.flags();
  if (command.usage().execs == Execs::never)
    flags.push_back(switch_flag("--json", "Write one JSON document, on failure too", json));
  flags.push_back(switch_flag("-h,--help", "Show this help", help));
  return flags;
}

bool parse(Command& command, const Words& words, Call& call) {
  const Usage usage = command.usage();
  bool help = false;
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  app.prefix_command(usage.execs == Execs::first_word);
  for (const Flag& flag : flags_of(command, call.json, help)) {
    if (flag.value.empty()) {
      app.add_flag_callback(flag.names, [take = flag.take] { take(""); });
      continue;
    }
    const auto take_each = [take = flag.take](const CLI::results_t& values) {
      for (const std::string& value : values) take(value);
      return true;
    };
    app.add_option(flag.names, CLI::callback_t(take_each))
        ->type_name(flag.value)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    throw misuse(usage, error.what() + std::string("."));
  }
  if (!help) take_rest(usage, app.remaining(), call);
  return help;
}

}  // namespace gpuseat::cli
