// This file finds slow GPU-to-GPU copies, by comparing copies over the same kind of link.
#pragma once

#include "record/rules/record.hpp"

namespace gpuseat {

/// Stores in each of `copies` the kind and speed limit of the link between its two GPUs. Returns a
/// warning for each pair of GPUs that copies far slower than other pairs with that kind of link.
Findings compare_pairs(const Machine& machine, const std::vector<Device>& gpus,
                       std::vector<Measurement>& copies);

}  // namespace gpuseat
