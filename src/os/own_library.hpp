#pragma once

#include <string>

namespace gpuseat {

/// Returns the path at which gpuseat's private shared library `name` is installed, based on the
/// location of the running program. The file may not exist.
std::string own_library(const std::string& name);

}  // namespace gpuseat
