#pragma once

#include "base/environment.hpp"
#include "os/files.hpp"

namespace gpuseat {

SystemInfo read_system_info(const Files& files, const Environment& environment);

}  // namespace gpuseat
