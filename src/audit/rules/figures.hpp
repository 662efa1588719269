// Measurements beside those of other GPUs.
#pragma once

#include "audit/rules/jobs.hpp"

namespace gpuseat {

/// Healthy GPUs of one model lie within about a fifth of each other over PCIe.
inline constexpr double slow_below = 0.7;
/// Arithmetic varies less, and so does one card from day to day.
inline constexpr double steady_slow_below = 0.8;
/// Smaller copies measure latency and noise.
inline constexpr std::uint64_t smallest_telling_bytes = 1U << 20U;

/// The figures that can be compared: one test and size, on one model of GPU.
struct Series {
  struct Point {
    const JobNode* node;
    const Figure* figure;
    std::uint32_t sharers;  ///< ranks that measured over the same link or GPU
    bool slow;
  };
  std::string test;
  std::string model;
  std::uint64_t bytes = 0;
  double median = 0;
  std::vector<Point> points;

  [[nodiscard]] const char* unit() const { return test == arithmetic_test ? "GFLOPS" : "GB/s"; }
};

/// Each test at the largest size that its GPU ran.
std::vector<Series> compare_figures(const std::vector<Job>& jobs);

}  // namespace gpuseat
