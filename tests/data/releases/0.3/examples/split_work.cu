// This example sums the numbers from 1 to n in one process, split over all the visible GPUs.
#include <iostream>
#include <vector>

#include <gpuseat/gpuseat.hpp>

#include "check.hpp"

using Number = unsigned long long;

__global__ void add_up(Number first, Number end, Number* sum) {
  Number own = 0;
  for (Number i = first + blockIdx.x * blockDim.x + threadIdx.x; i < end;
       i += gridDim.x * blockDim.x)
    own += i;
  atomicAdd(sum, own);
}

int main() try {
  constexpr Number n = 100'000'000;
  const int gpus = gpuseat::require_gpus(1, CUDART_VERSION);
  std::vector<Number*> sums(gpus);
  for (int device = 0; device < gpus; ++device) {
    check(cudaSetDevice(device));
    check(cudaMalloc(&sums[device], sizeof(Number)));
    check(cudaMemset(sums[device], 0, sizeof(Number)));
    add_up<<<256, 256>>>(1 + n * device / gpus, 1 + n * (device + 1) / gpus, sums[device]);
    check(cudaGetLastError());
  }
  Number total = 0;
  for (int device = 0; device < gpus; ++device) {
    Number part = 0;
    check(cudaSetDevice(device));
    check(cudaMemcpy(&part, sums[device], sizeof part, cudaMemcpyDeviceToHost));
    total += part;
  }
  if (total != n * (n + 1) / 2) throw std::runtime_error("The sum is wrong.");
  std::cout << "ok: " << total << " on " << gpus << " GPU(s)\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
