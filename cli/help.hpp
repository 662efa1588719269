#pragma once

#include "cli/command.hpp"

namespace gpuseat::cli {

/// Returns the text of `gpuseat --help`, listing only the commands whose names start with `prefix`.
std::string overview(const Commands& commands, std::string_view prefix, Terminal terminal);
std::string help_of(Command& command, Terminal terminal);

std::string manual_page(const Commands& commands);
std::string completion_script(const Commands& commands);
/// Returns the content of docs/findings.md, which lists every finding code.
std::string findings_page();

}  // namespace gpuseat::cli
