// The Flux plugin starts each task through this small program, which has gpuseat seat the task and
// then executes the task's command. It is apart from gpuseat so that the command also starts if
// gpuseat is missing, crashes or hangs.
//
// Usage: flux-task program=PATH flags=FLAGS timeout=SECONDS opt_out=TEXT COMMAND...
#include <cerrno>
#include <cstdlib>

#include "task_seat.hpp"

namespace {

using gpuseat::plugin::print;
using gpuseat::plugin::Words;

constexpr int first_command_word = 5;

std::string value_of(const std::string& argument) {
  return argument.substr(argument.find('=') + 1);
}

/// Returns whether no other task of the job has failed on this node. The first one to fail creates
/// a file in the job's temporary folder.
bool is_first_failure() {
  const char* folder = std::getenv("FLUX_JOB_TMPDIR");
  if (folder == nullptr) return true;
  const std::string path = std::string(folder) + "/gpuseat-warned";
  return ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) >= 0 ||
         errno != EEXIST;
}

void seat(const Words& words) try {
  Words variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  gpuseat::plugin::seat_task({.program = value_of(words[1]),
                              .flags = value_of(words[2]),
                              .command = {words.begin() + first_command_word, words.end()},
                              .variables = variables,
                              .seconds = std::stol(value_of(words[3])),
                              .program_setting = "gpuseat.program in Flux's initrc",
                              .opt_out = value_of(words[4])},
                             [](const char* name, const char* value) {
                               if (value != nullptr) {
                                 ::setenv(name, value, 1);
                               } else {
                                 ::unsetenv(name);
                               }
                             });
} catch (const std::exception& error) {
  if (is_first_failure()) gpuseat::plugin::print_failure("Flux", error);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): Only a lack of memory could throw here.
int main(int count, char** words) {
  if (count <= first_command_word) {
    print("flux-task is a part of gpuseat's Flux plugin. Use: flux run -o gpuseat PROGRAM\n");
    return 2;
  }
  seat({words, words + count});
  char** command = words + first_command_word;
  ::execvp(command[0], command);
  // These are the statuses with which a shell, and Flux itself, report such a command.
  const int error = errno;
  print(std::string(command[0]) + " can't be run: " + std::strerror(error) + "\n");
  return error == ENOENT ? 127 : 126;
}
