#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// Returns all of a command's flags, for generating help. Do not call their `take` functions.
Flags flags_of(Command& command);
/// Parses `words`, passes each flag its value, and fills in `invocation`. Returns true if the user
/// requested help. Throws on bad usage.
bool parse(Command& command, Words words, Invocation& invocation);

}  // namespace gpuseat::cli
