// The arithmetic test, inside the helper process.
#pragma once

#include "measure/device.hpp"
#include "vendor/backend.hpp"

namespace gpuseat {

/// Keeps the selected GPU, which is device 0, busy for that long. Sends "load" with the seconds
/// done and "condition" as it goes, and then the "result".
void load_gpu(const bench::GpuRuntime& runtime, double seconds, const HealthReader& read_condition,
              const Send& send);

}  // namespace gpuseat
