#pragma once

#include "../spec.hpp"

/// By ordinal, once the library has started.
std::vector<standin::Record>& visible_devices();
