#pragma once

#include "host/files.hpp"
#include "model/environment.hpp"

namespace gpuseat {

Site read_site(const Files& files, const Environment& environment);

}  // namespace gpuseat
