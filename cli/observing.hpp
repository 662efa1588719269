// These functions run a program under observation, for `observe`, `run`, `lease` and the plugin.
#pragma once

#include "cli/command.hpp"
#include "record/rules/record.hpp"

namespace gpuseat::cli {

/// Runs `invocation.program` with this process's environment, reports what it did, and ends this
/// process as the program ended. `seated` is the record of the rank's seat; with one, only findings
/// are printed. If no process can be forked, the program is executed unobserved. The function
/// returns an exit status only if that fails too, or under `invocation.for_parent`.
int observe_program(const Invocation& invocation, const Request& request,
                    const std::optional<Record>& seated);

/// A launcher's plugin executes gpuseat with this flag, after it has forked the task's process. The
/// arguments that follow are that child's pid and its command. Standard input holds the entries
/// that gpuseat has written for the plugin.
inline constexpr const char* observe_child_flag = "--internal-observe-child";
[[noreturn]] void observe_child(const Invocation& invocation);

}  // namespace gpuseat::cli
