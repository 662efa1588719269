#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// Without its folder.
inline std::string program_name(const Invocation& invocation) {
  return invocation.program.front().substr(invocation.program.front().rfind('/') + 1);
}

/// Returns only if it fails, with errno.
int exec(Words words);
/// Becomes the call's program, with this process's environment. Returns only if that fails, with
/// the status that a shell would give.
int exec_program(const Invocation& invocation,
                 const std::function<void(const Finding&)>& on_failure = {});

}  // namespace gpuseat::cli
