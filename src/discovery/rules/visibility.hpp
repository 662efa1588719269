// Which GPUs each runtime will show under an environment.
#pragma once

#include <array>

#include "base/environment.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {

View predict(const Machine& machine, const Environment& environment, Vendor vendor);
/// Makes every vendor's view anew from the machine, and chooses the vendor unless it is given. The
/// runtimes' answers so far are kept.
void predict_views(Scan& scan);
/// The same node after `changes` to the variables. Predicted anew, unless no mask changes.
Scan under_variables(Scan scan, const Exports& changes);
/// ONEAPI_DEVICE_SELECTOR on top of the three backends. The count only: the order is unverified.
RuntimeCount predict_sycl(const Scan& scan);

/// Puts the real runtime's answer in place of the prediction.
void adopt(View& view, const Answer& answer);
/// The vendor with the most usable discrete GPUs.
Vendor choose_vendor(const PerVendor<View>& views);

Environment without_masks(Environment environment);

}  // namespace gpuseat
