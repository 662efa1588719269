// These functions predict which GPUs each vendor's runtime shows under given environment variables.
#pragma once

#include "vendor/rules/traits.hpp"

namespace gpuseat {

/// Predicts which GPUs of `machine` the vendor's runtime shows to a process with `environment`.
View predict(const Machine& machine, const Environment& environment, Vendor vendor);
/// Predicts again which GPUs each vendor's runtime shows, and stores the results in `scan.views`.
/// Answers already received from the real runtimes still override the predictions. It also chooses
/// `scan.vendor`, unless `scan.vendor_given` is true.
void predict_views(Scan& scan);
/// Returns `scan` as it would be after applying `changes` to its environment, with the vendor
/// unchanged. The visible GPUs are predicted again only if `changes` includes a visibility mask.
Scan with_variables(Scan scan, const Exports& changes);
/// Predicts how many GPUs SYCL shows, by applying ONEAPI_DEVICE_SELECTOR to the GPUs that CUDA, HIP
/// and Level Zero show. It returns only a count, because SYCL's order has not been verified.
RuntimeCount predict_sycl(const Scan& scan);

/// Replaces the predicted list of visible GPUs in `view` with the list that the real runtime
/// reported in `answer`.
void adopt(View& view, const Answer& answer);

/// Returns `environment` without any vendor's visibility masks, such as CUDA_VISIBLE_DEVICES.
Environment without_masks(Environment environment);

}  // namespace gpuseat
