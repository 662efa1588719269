// This file selects and runs the subcommand, and turns a failure into a message and an exit status.
#include "cli/dispatch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "cli/help.hpp"
#include "cli/helper.hpp"
#include "cli/observing.hpp"
#include "cli/parse.hpp"
#include "discovery/reports/reports.hpp"
#include "os/process.hpp"

namespace gpuseat::cli {
namespace {

/// A launcher's plugin passes `for_parent_flag` instead of the word "run". gpuseat then sends the
/// rank's variables and binding back to the plugin, and execs no program.
constexpr const char* for_parent_flag = "--internal-run-for-parent";

/// Opens /dev/null on any of descriptors 0 to 2 that is closed, so that no later file or pipe gets
/// that number. O_CLOEXEC closes them again for a program that gpuseat execs.
void fill_closed_descriptors() {
  for (int number = STDIN_FILENO; number <= STDERR_FILENO; ++number) {
    if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

/// Returns the command that `words` start with, and removes its name from `words`. Returns the
/// default command if `words` are empty or start with a flag other than --help, and null if no
/// command matches.
Command* take_command(const Commands& commands, Words& words) {
  if (words.empty() || (words[0].starts_with('-') && words[0] != "-h" && words[0] != "--help"))
    return commands.front().get();
  for (const auto& command : commands) {
    const std::string name = command->usage().name;
    const auto parts = split(name, ' ');
    if (words.size() < parts.size() || !std::equal(parts.begin(), parts.end(), words.begin()))
      continue;
    words.erase(words.begin(), words.begin() + std::ssize(parts));
    return command.get();
  }
  return nullptr;
}

int without_command(const Commands& commands, const Words& words, const Invocation& invocation) {
  std::vector<std::string> names;
  for (const auto& command : commands) names.push_back(command->usage().name);
  const std::string group = words[0] + " ";
  const bool is_group =
      std::ranges::any_of(names, [&](const std::string& name) { return name.starts_with(group); });
  const std::string& last = is_group ? words.back() : words[0];
  if (last == "-h" || last == "--help" || last == "help") {
    Console::print(overview(commands, is_group ? group : "", invocation.console.out()));
    return exit_status::success;
  }
  if (is_group)
    std::erase_if(names, [&](const std::string& name) { return !name.starts_with(group); });
  throw usage_error(is_group && words.size() == 1
                        ? fmt::format("gpuseat {} needs a second word.", words[0])
                        : fmt::format("There is no command called {}.",
                                      excerpt(is_group ? group + words[1] : words[0])),
                    fmt::format("Use one of: {}.", join(names, ", ")));
}

int fail(const Finding& finding, const Command* command, const Invocation& invocation) {
  invocation.console.report(finding);
  if (command != nullptr && command->usage().execs != Execs::never)
    return exit_status::wrapper_failed;
  if (invocation.json) write_all(STDOUT_FILENO, findings_document({finding}));
  return exit_status_of(finding);
}

/// Returns the text to print for --version, --manual, --findings or --completion, or an empty
/// string for any other `flag`.
std::string program_info(const Commands& commands, std::string_view flag) {
  if (flag == "--version") return "gpuseat " GPUSEAT_VERSION "\n";
  if (flag == "--manual") return manual_page(commands);
  if (flag == "--findings") return findings_page();
  return flag == "--completion" ? completion_script(commands) : "";
}

}  // namespace

int run_program(int argc, char** argv, Commands (*make_commands)()) {
  Words words(argv + std::min(argc, 1), argv + argc);
  if (words.size() > 2 && words[0] == helper_flag)
    serve_as_helper({words.begin() + 1, words.end()});
  const Commands commands = make_commands();
  fill_closed_descriptors();
  const Environment environment = capture_environment();
  Invocation invocation{{environment, "/proc/self/exe"}, Console(environment), words};
  if (words.size() > 2 && words[0] == observe_child_flag) observe_child(invocation);
  // Detect --json before parsing, so that a usage error is also printed as JSON.
  invocation.json = std::ranges::find(words, "--json") < std::ranges::find(words, "--");
  invocation.for_parent = !words.empty() && words[0] == for_parent_flag;
  if (invocation.for_parent) words[0] = "run";
  if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};

  Command* command = nullptr;
  try {
    if (const std::string text = words.empty() ? "" : program_info(commands, words[0]);
        !text.empty()) {
      Console::print(text);
      return exit_status::success;
    }
    command = take_command(commands, words);
    if (command == nullptr) return without_command(commands, words, invocation);
    if (!parse(*command, words, invocation)) return command->run(invocation);
    Console::print(help_of(*command, invocation.console.out()));
    return exit_status::success;
  } catch (const Error& error) {
    return fail(error.finding(), command, invocation);
  } catch (const std::exception& error) {
    return fail(
        {"internal-error"_code, Severity::error, fmt::format("gpuseat failed: {}.", error.what()),
         "Check the memory limit (ulimit -v). If memory is not the cause, report a bug."},
        command, invocation);
  }
}

}  // namespace gpuseat::cli
