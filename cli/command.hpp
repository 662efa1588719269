// A command declares its flags as data, from which come the parser, the help and the manual page.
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
  std::string names;  ///< "--machine", or "-n,--ranks"
  std::string value;  ///< "FILE" or "own|first|all"; empty for a switch
  std::string help;
  /// Called each time that the flag is given. Throws if the value is bad.
  std::function<void(const std::string&)> take;
};
using Flags = std::vector<Flag>;

/// One run of the program.
struct Invocation {
  Caller caller;
  Console console;
  Words words;  ///< as they were typed
  bool json = false;
  Words operands{};
  Words program{};             ///< what to exec
  Choices choices{};           ///< the flags that are settings
  CommandSettings settings{};  ///< the settings that the command takes
  /// The Slurm plugin has started this process, to work out the seat of its parent.
  bool for_parent = false;

  /// Returns the value that the command line gives a setting, or an empty string.
  [[nodiscard]] std::string_view flag_value(std::string_view flag) const {
    const auto last = std::ranges::find(choices.rbegin(), choices.rend(), flag, &Choice::flag);
    return last != choices.rend() ? trim(last->value) : "";
  }
  [[nodiscard]] int rank_pid() const { return for_parent ? ::getppid() : ::getpid(); }

  /// Resolves the settings, and starts the deadline.
  [[nodiscard]] Request request() const {
    return make_request(caller, choices, settings, Language::command);
  }
};

enum class Execs {
  never,
  after_dashes,  ///< record DIR -- PROGRAM
  first_word,    ///< run PROGRAM: the command's own flags end there
};

struct Usage {
  std::string name;  ///< one word, or two as in "bench copy"
  std::string summary;
  std::string examples;
  CommandSettings settings{};  ///< each has a flag, besides the command's own
  std::string operands{};      ///< as the usage line shows them
  std::size_t most_operands = 0;
  Execs execs = Execs::never;
  std::vector<std::string_view> without{};  ///< flags of those groups that it does not take
};

namespace exit_status {
inline constexpr int fine = 0;
inline constexpr int finding = 1;
inline constexpr int no_answer = 2;
inline constexpr int wrapper_failed = 125;
inline constexpr int not_executable = 126;
inline constexpr int not_found = 127;
}  // namespace exit_status

/// For a command that this finding has ended.
inline int exit_status_of(const Finding& finding) {
  const Failure failure = code_named(finding.code).failure;
  return failure == Failure::bad_input || failure == Failure::no_answer ? exit_status::no_answer
                                                                        : exit_status::finding;
}

class Command : NonCopyable {
 public:
  virtual ~Command() = default;

  [[nodiscard]] virtual Usage usage() const = 0;
  /// Its own, which write into this object. Every command that does not exec also takes --json.
  virtual Flags flags() { return {}; }
  /// Gives the exit status, or throws.
  virtual int run(const Invocation& invocation) = 0;
};

using Commands = std::vector<std::unique_ptr<Command>>;
/// In the order of the help. The first is the default.
Commands all_commands();

std::unique_ptr<Command> list_command();
std::unique_ptr<Command> count_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> topo_command();
std::unique_ptr<Command> plan_command();
std::unique_ptr<Command> run_command();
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
