#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// Becomes the call's program, with this process's environment. Returns only if that fails, with
/// the status that a shell would give.
int exec_program(const Call& call);

}  // namespace gpuseat::cli
