#pragma once

#include "discovery/request.hpp"

namespace gpuseat {

/// Returns the application's current environment and the path of the gpuseat program that is
/// installed with this library. The library runs that program for calls that may hang or crash.
Caller this_caller();

}  // namespace gpuseat
