// The gpuseat program also runs as a helper: a child process that makes calls that may hang or
// crash on behalf of its parent. os/subprocess.hpp has the parent's side.
#pragma once

#include <string>
#include <vector>

namespace gpuseat {

/// Runs one task for the parent process, and exits. `task` holds the task's name and arguments.
[[noreturn]] void serve_as_helper(const std::vector<std::string>& task);

}  // namespace gpuseat
