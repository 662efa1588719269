// This program runs a kernel on device 0, and prints that GPU's UUID.
#include <cstdio>

__global__ void answer(int* result) { *result = 42; }

int main() {
  int* result = nullptr;
  cudaDeviceProp properties{};
  if (cudaMallocManaged(&result, sizeof *result) != cudaSuccess) return 1;
  answer<<<1, 1>>>(result);
  if (cudaDeviceSynchronize() != cudaSuccess || *result != 42) return 1;
  cudaGetDeviceProperties(&properties, 0);
  std::printf("GPU");
  for (int i = 0; i < 16; ++i) {
    const bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    std::printf("%s%02x", dash ? "-" : "", static_cast<unsigned char>(properties.uuid.bytes[i]));
  }
  std::printf("\n");
}
