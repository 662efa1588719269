// The gpuseat program's second job: serving as another gpuseat's helper process
// (host/subprocess.hpp).
#pragma once

#include <string>
#include <vector>

namespace gpuseat {

/// `task` is the helper's arguments.
[[noreturn]] void serve_as_helper(const std::vector<std::string>& task);

}  // namespace gpuseat
