#pragma once

#include <string>

namespace gpuseat {

/// Where an install keeps a library that is this program's alone. It need not be there.
std::string own_library(const std::string& name);

}  // namespace gpuseat
