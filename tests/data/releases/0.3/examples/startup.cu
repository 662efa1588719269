// This example starts a CUDA or HIP program without silently falling back to the CPU. On a node
// with no usable GPU, the program prints the cause and the fix, and exits.
#include <iostream>

#include <gpuseat/gpuseat.hpp>

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
constexpr auto vendor = gpuseat::Vendor::amd;
constexpr auto runtime = gpuseat::Runtime::hip;
constexpr int runtime_version = HIP_VERSION;
constexpr auto set_device = hipSetDevice;
#else
#include <cuda_runtime.h>
constexpr auto vendor = gpuseat::Vendor::nvidia;
constexpr auto runtime = gpuseat::Runtime::cuda;
constexpr int runtime_version = CUDART_VERSION;
constexpr auto set_device = cudaSetDevice;
#endif

int main() try {
  gpuseat::SeatOptions options;
  options.vendor = vendor;
  gpuseat::require_gpus(1, runtime_version, options);
  const gpuseat::Seat seat = gpuseat::take_seat(options);
  if (const int code = set_device(seat.device); code != 0)
    throw gpuseat::Error(gpuseat::explain_error(runtime, code));
  std::cout << "ok: on " << seat.gpus[0].name << ", serial " << seat.gpus[0].serial << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
