// This program allocates the percentage of the GPU's memory that its argument specifies, and holds
// that memory until its standard input closes.
#include <cstdio>
#include <cstdlib>

int main(int, char** argv) {
  size_t free = 0, total = 0;
  void* memory = nullptr;
  cudaMemGetInfo(&free, &total);
  const size_t size = total / 100 * std::atoi(argv[1]);
  const bool filled = size > 0 && cudaMalloc(&memory, size) == cudaSuccess &&
                      cudaMemset(memory, 1, size) == cudaSuccess;
  std::puts(filled ? "filled" : "failed");
  std::fflush(stdout);
  std::getchar();
  return filled ? 0 : 1;
}
