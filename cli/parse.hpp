#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// All of a command's flags, for its help. They are not to be given values.
Flags flags_of(Command& command);
/// Hands each flag its value, and fills in the call. Says whether help was asked for. Throws on bad
/// usage.
bool parse(Command& command, Words words, Invocation& invocation);

}  // namespace gpuseat::cli
