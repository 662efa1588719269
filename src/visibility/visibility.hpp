// Which GPUs each runtime will show under an environment.
#pragma once

#include <array>

#include "model/environment.hpp"
#include "model/survey.hpp"

namespace gpuseat {

View predict_cuda(const Machine& machine, const Environment& environment);
View predict_hip(const Machine& machine, const Environment& environment);
View predict_level_zero(const Machine& machine, const Environment& environment);
View predict(const Machine& machine, const Environment& environment, Vendor vendor);
/// ONEAPI_DEVICE_SELECTOR on top of the three backends. The count only: the order is unverified.
Tally predict_sycl(const Survey& survey);

/// Puts the real runtime's answer in place of the prediction.
void adopt(View& view, const Answer& answer);
/// The vendor with the most usable discrete GPUs.
Vendor choose_vendor(const std::array<View, 3>& views);

/// The variables that hide GPUs.
inline constexpr std::array mask_variables{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                           "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"};
Environment without_masks(Environment environment);

}  // namespace gpuseat
