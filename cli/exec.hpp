#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// Returns the file name, without the directory, of the program that the command will exec.
inline std::string program_name(const Invocation& invocation) {
  return std::string(file_name_of(invocation.program.front()));
}

/// Calls execvp on `words`. It returns only if that fails, and then returns errno.
int exec(Words words);
/// Returns the finding for an exec of `invocation.program` that failed with the errno `error`.
Finding exec_failure(const Invocation& invocation, int error);
/// Returns 126 or 127, as a shell does if an exec fails with the errno `error`.
int exit_status_of_exec(int error);
/// Writes `entries` and this process's changed variables, CPU affinity and memory policy to
/// descriptor 3, so that the launcher's plugin in the parent process can apply them. Returns the
/// exit status. plugins/task_seat.hpp describes the format.
int hand_seat_to_parent(const Invocation& invocation, Words entries = {});
/// Execs `invocation.program` with this process's environment. If the exec fails, it prints the
/// error, calls `on_failure`, and returns 126 or 127 as a shell would. With `invocation.for_parent`
/// it execs nothing, and sends this process's variables and binding to the parent instead.
int exec_program(const Invocation& invocation,
                 const std::function<void(const Finding&)>& on_failure = {});

}  // namespace gpuseat::cli
