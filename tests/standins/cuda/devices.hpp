#pragma once

#include "../spec.hpp"

/// Returns the mock's visible GPUs, indexed by CUDA ordinal. cuInit fills the list.
std::vector<standin::Record>& visible_devices();
