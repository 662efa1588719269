#include "cli/exec.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/text.hpp"
#include "cli/hand_over.hpp"
#include "os/command.hpp"

namespace gpuseat::cli {

int exec(Words words) {
  ::execvp(words.front().c_str(), pointers_to(words).data());
  return errno;
}

int exec_program(const Invocation& invocation,
                 const std::function<void(const Finding&)>& on_failure) {
  if (invocation.for_parent) return hand_seat_to_parent(invocation);
  const int error = exec(invocation.program);
  const bool absent = error == ENOENT || error == ENOTDIR;
  const char* fix = "Check that it is a program, and executable (chmod +x).";
  if (absent)
    fix = contains(invocation.program.front(), "/")
              ? "Check that this node has it, and its interpreter."
              : "Check its name, and PATH on this node.";
  const Finding failure{
      "exec-failed"_code, Severity::error,
      fmt::format("{} can't be run: {}.", excerpt(invocation.program.front()), error_text(error)),
      fix};
  invocation.console.report(failure);
  if (on_failure) on_failure(failure);
  return absent ? exit_status::not_found : exit_status::not_executable;
}

}  // namespace gpuseat::cli
