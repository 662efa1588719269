#pragma once

#include <cuda_runtime.h>

#include <stdexcept>

/// Throws std::runtime_error with CUDA's message unless `code` is cudaSuccess.
inline void check(cudaError_t code) {
  if (code != cudaSuccess) throw std::runtime_error(cudaGetErrorString(code));
}
