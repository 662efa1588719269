#pragma once

#include "discovery/request.hpp"

namespace gpuseat {

/// The application, with the gpuseat program that was installed beside this library.
Caller this_caller();

}  // namespace gpuseat
