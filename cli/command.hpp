// This file defines the interface of gpuseat's subcommands. Each command declares its flags as
// data, from which the parser, the help text and the manual page are generated.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/non_copyable.hpp"
#include "cli/console.hpp"
#include "discovery/request.hpp"

namespace gpuseat::cli {

using Words = std::vector<std::string>;

struct Flag {
  /// `names` is a long name such as "--machine", or a short and a long name such as "-n,--ranks".
  std::string names;
  /// `value` stands for the flag's value in the help, such as "FILE" or "own|first|all". It is
  /// empty for a flag that takes no value.
  std::string value;
  std::string help;
  /// The parser calls `take` with the value each time the flag appears. It throws on a bad value.
  std::function<void(const std::string&)> take;
};
using Flags = std::vector<Flag>;

/// An Invocation holds the command line and the environment of one run of the gpuseat program.
struct Invocation {
  Caller caller;
  Console console;
  Words words;  ///< `words` holds the unparsed arguments, without the program's name.
  bool json = false;
  Words operands{};
  Words program{};  ///< `program` holds the program to exec and its arguments.
  /// `choices` holds each flag on the command line that sets one of the shared settings, such as
  /// --policy, with its value.
  Choices choices{};
  CommandSettings settings{};  ///< `settings` lists the shared settings that the command accepts.
  /// `for_parent` is true if a launcher's plugin started this process to choose GPUs and CPUs for
  /// its parent process, which is the rank.
  bool for_parent = false;

  /// Returns the last value that the command line has for the setting `flag`, or an empty string.
  [[nodiscard]] std::string_view flag_value(std::string_view flag) const {
    const auto last = std::ranges::find(choices.rbegin(), choices.rend(), flag, &Choice::flag);
    return last != choices.rend() ? trim(last->value) : "";
  }
  /// Returns the process ID of the rank, which is this process or, under `for_parent`, its parent.
  [[nodiscard]] int rank_pid() const { return for_parent ? ::getppid() : ::getpid(); }

  /// Combines the flags, the variables and the configuration file into the final settings, and
  /// starts the clock for --deadline.
  [[nodiscard]] Request request() const {
    return make_request(caller, choices, settings, Language::command);
  }
};

/// Execs specifies whether a command execs a program, and where that program's arguments start.
enum class Execs {
  never,
  after_dashes,  ///< The program to exec follows "--", as in `record DIR -- PROGRAM`.
  /// The program to exec starts at the first word that is not a flag, as in `run PROGRAM`.
  first_word,
};

/// A Usage describes a command to the parser, the help text and the manual page.
struct Usage {
  std::string name;  ///< `name` is one word such as "list", or two such as "bench copy".
  std::string summary;
  std::string examples;
  /// `settings` lists the shared settings that the command accepts as flags, besides its own flags.
  CommandSettings settings{};
  std::string operands{};  ///< `operands` is the text for the operands in the usage line.
  std::size_t most_operands = 0;
  Execs execs = Execs::never;
  /// `without` lists the flags that the command rejects although `settings` includes their group.
  std::vector<std::string_view> without{};
};

namespace exit_status {
inline constexpr int success = 0;
inline constexpr int finding = 1;
inline constexpr int no_answer = 2;
inline constexpr int wrapper_failed = 125;
inline constexpr int not_executable = 126;
inline constexpr int not_found = 127;
}  // namespace exit_status

/// Returns the exit status of a command that failed with the error `finding`.
inline int exit_status_of(const Finding& finding) {
  const Failure failure = code_named(finding.code).failure;
  return failure == Failure::bad_input || failure == Failure::no_answer ? exit_status::no_answer
                                                                        : exit_status::finding;
}

class Command : NonCopyable {
 public:
  virtual ~Command() = default;

  [[nodiscard]] virtual Usage usage() const = 0;
  /// Returns the command's own flags, which store their values in this object. The parser adds
  /// --json to every command that does not exec a program.
  virtual Flags flags() { return {}; }
  /// Returns whether the flags that have been parsed make the next operand a program, to which all
  /// the later words belong.
  [[nodiscard]] virtual bool flags_end_at_operand() const { return false; }
  /// Runs the command and returns its exit status. Throws Error on failure.
  virtual int run(const Invocation& invocation) = 0;
};

using Commands = std::vector<std::unique_ptr<Command>>;
/// Returns all commands in the order in which the help lists them. The first is the default.
Commands all_commands();

std::unique_ptr<Command> list_command();
std::unique_ptr<Command> count_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> topo_command();
std::unique_ptr<Command> plan_command();
std::unique_ptr<Command> run_command();
std::unique_ptr<Command> observe_command();
std::unique_ptr<Command> lease_command();
std::unique_ptr<Command> who_command();
std::unique_ptr<Command> record_command();
std::unique_ptr<Command> check_command();
std::unique_ptr<Command> audit_command();
std::unique_ptr<Command> bench_copy_command();
std::unique_ptr<Command> bench_peer_command();
std::unique_ptr<Command> bench_allreduce_command();
std::unique_ptr<Command> snapshot_command();

}  // namespace gpuseat::cli
