#pragma once

#include "base/environment.hpp"
#include "os/files.hpp"

namespace gpuseat {

Surroundings read_surroundings(const Files& files, const Environment& environment);

}  // namespace gpuseat
