// This header has the GPU work of one rank in the all-reduce benchmark. It does not use MPI.
#pragma once

#include <optional>

#include "measure/device.hpp"
#include "measure/nccl_api.hpp"
#include "measure/reduction.hpp"

namespace gpuseat::bench {

/// AllreduceSettings holds the benchmark's options. The defaults are those of nccl-tests.
struct AllreduceSettings {
  std::uint64_t smallest = 32U << 20U;
  std::uint64_t largest = 32U << 20U;
  std::uint64_t step_bytes = 1U << 20U;
  int step_factor = 1;
  int iterations = 20;
  int warm_ups = 1;
  int checks = 1;
  std::vector<Operation> operations{Operation::sum};
  std::vector<Element> elements{Element::float32};

  /// Returns the message sizes to measure, in bytes. Throws if the settings yield no usable size,
  /// or too many sizes.
  [[nodiscard]] std::vector<std::uint64_t> sizes() const;
};

/// An AllreduceRow holds the results for one element type, operation and message size.
struct AllreduceRow {
  /// A Side holds the seconds that one all-reduce took, and the number of wrong elements if the
  /// results were checked.
  struct Side {
    double seconds = 0;
    std::optional<double> wrong;
  };
  Element element;
  Operation operation;
  std::uint64_t count;
  /// `sides` holds the out-of-place result, and then the in-place result.
  std::array<Side, 2> sides{};

  [[nodiscard]] std::uint64_t bytes() const { return count * size_of(element); }
  [[nodiscard]] double gb_per_s(const Side& side) const {
    return static_cast<double>(bytes()) / side.seconds / 1e9;
  }
};

/// Returns the factor by which nccl-tests converts an all-reduce's algorithm bandwidth to its bus
/// bandwidth, which is the rate on the busiest link.
inline double bus_factor(std::size_t ranks) {
  return 2.0 * static_cast<double>(ranks - 1) / static_cast<double>(ranks);
}

/// A Reducer runs and verifies one rank's all-reduce calls, through NCCL or RCCL.
class Reducer {
 public:
  /// Loads the libraries, creates the GPU context and allocates the buffers. These are the steps
  /// that can fail on a single rank, so they come before any collective call.
  Reducer(const Gpu& gpu, const AllreduceSettings& settings);

  /// Returns the version number of the NCCL or RCCL library.
  [[nodiscard]] int version() const;
  /// Creates the communicator id that one rank must distribute to all the others for join().
  [[nodiscard]] nccl::UniqueId new_id() const;
  /// Joins the communicator `id` as rank `rank` of `ranks`. Every rank must make this call.
  void join(const nccl::UniqueId& id, int rank, int ranks);
  /// Times and checks an all-reduce of `bytes` bytes. Every rank must pass the same arguments.
  [[nodiscard]] AllreduceRow measure(Element element, Operation operation,
                                     std::uint64_t bytes) const;

 private:
  void check(unsigned code, std::string_view action) const;
  [[nodiscard]] std::size_t count_wrong(const Reduction& reduction, Bytes in, Bytes out,
                                        const std::function<void()>& reduce) const;

  AllreduceSettings settings_;
  GpuRuntime runtime_;
  Library library_;
  GpuRuntime::Stream stream_ = nullptr;
  Buffer input_;
  Buffer output_;
  Buffer staging_;
  nccl::Handle communicator_ = nullptr;
  int rank_ = 0;
  int ranks_ = 1;
};

}  // namespace gpuseat::bench
