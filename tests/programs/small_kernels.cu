// This program launches many small kernels that each leave most of the GPU idle. It first prints
// "ready" and waits for a line, or the end, of its input. At the end it prints the seconds that the
// kernels took and whether they ran under MPS.
#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void work(float* value) {
  float x = *value;
  for (int step = 0; step < 20000; ++step) x = x * 0.999F + 1;
  *value = x;
}

int main(int, char** argv) {
  float* value = nullptr;
  if (cudaMalloc(&value, sizeof *value) != cudaSuccess) return 1;
  work<<<1, 32>>>(value);
  cudaDeviceSynchronize();
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
  const auto start = std::chrono::steady_clock::now();
  for (int launch = 0; launch < std::atoi(argv[1]); ++launch) work<<<4, 64>>>(value);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  int mps = 0;
  cudaDeviceGetAttribute(&mps, cudaDevAttrMpsEnabled, 0);
  std::printf("%f %d\n", took.count(), mps);
}
