#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// Implements main(): runs the command that the arguments name, and returns its exit status. If
/// another gpuseat process started this one as a helper, it runs the helper's task instead.
int run_program(int argc, char** argv, Commands (*make_commands)());

}  // namespace gpuseat::cli
