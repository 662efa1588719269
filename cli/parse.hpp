#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// A command's own flags, with --json and --help.
Flags flags_of(Command& command, bool& json, bool& help);
/// Hands each flag its value, and fills in the call. Says whether help was asked for. Throws on bad
/// usage.
bool parse(Command& command, const Words& words, Call& call);

}  // namespace gpuseat::cli
