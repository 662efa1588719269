// Copies between pairs of GPUs, beside the links that they took.
#pragma once

#include "record/rules/record.hpp"

namespace gpuseat {

/// Notes each copy's link, and names the pairs that are far slower than others on such a link.
Findings compare_pairs(const Machine& machine, const std::vector<Device>& gpus,
                       std::vector<Measurement>& copies);

}  // namespace gpuseat
