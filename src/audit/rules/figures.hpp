// This file compares the measured speeds of GPUs of the same model, to find the slow ones.
#pragma once

#include "audit/rules/jobs.hpp"

namespace gpuseat {

/// A copy counts as slow below this fraction of its reference speed. The PCIe speeds of healthy
/// GPUs of one model lie within about 20% of each other. Arithmetic below this fraction of the
/// GPU's theoretical peak also counts as slow.
inline constexpr double slow_below = 0.7;
/// Arithmetic counts as slow below this fraction of the median, or of the GPU's own earlier speed.
/// The limit is stricter than for copies, because arithmetic varies less between GPUs and days.
inline constexpr double arithmetic_slow_below = 0.8;
/// Copies of fewer bytes than this are not compared, because they measure only latency and noise.
inline constexpr std::uint64_t smallest_compared_bytes = 1U << 20U;

/// A Series holds speeds that can be compared: those of one test, at one size, on one model of GPU.
struct Series {
  struct Point {
    const JobNode* node;
    const Figure* figure;
    /// `sharers` counts the ranks that ran this test on the same GPU or over the same PCIe link.
    std::uint32_t sharers;
    bool slow;
  };
  std::string test;
  std::string model;
  std::uint64_t bytes = 0;
  double median = 0;
  std::vector<Point> points;

  [[nodiscard]] const char* unit() const { return test == arithmetic_test ? "GFLOPS" : "GB/s"; }
};

/// Groups the measured speeds of `jobs` by test, size and GPU model, and marks the slow ones. For
/// each GPU and test, only the largest size that the GPU ran is used.
std::vector<Series> compare_figures(const std::vector<Job>& jobs);

}  // namespace gpuseat
