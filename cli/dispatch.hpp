#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// All of main(). Serves as a helper process if the arguments say so.
int run_program(int argc, char** argv, Commands (*make_commands)());

}  // namespace gpuseat::cli
