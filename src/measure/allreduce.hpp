// One rank's part in the all-reduce benchmark. It knows nothing of MPI.
#pragma once

#include <optional>

#include "measure/device.hpp"
#include "measure/nccl_api.hpp"
#include "measure/reduction.hpp"

namespace gpuseat::bench {

/// With nccl-tests' defaults.
struct AllreduceSettings {
  std::uint64_t smallest = 32U << 20U;
  std::uint64_t largest = 32U << 20U;
  std::uint64_t step_bytes = 1U << 20U;
  int step_factor = 1;
  int iterations = 20;
  int warm_ups = 1;
  int checks = 1;
  std::vector<Operation> operations{Operation::sum};
  std::vector<Element> elements{Element::single};

  /// Throws if the flags give none, or too many.
  [[nodiscard]] std::vector<std::uint64_t> sizes() const;
};

struct AllreduceRow {
  struct Side {
    double seconds = 0;
    std::optional<double> wrong;
  };
  Element element;
  Operation operation;
  std::uint64_t count;
  std::array<Side, 2> sides{};  ///< out of place, then in place

  [[nodiscard]] std::uint64_t bytes() const { return count * size_of(element); }
  [[nodiscard]] double gb_per_s(const Side& side) const {
    return static_cast<double>(bytes()) / side.seconds / 1e9;
  }
};

/// nccl-tests' factor from a rank's bandwidth to the busiest link's.
inline double bus_factor(std::size_t ranks) {
  return 2.0 * static_cast<double>(ranks - 1) / static_cast<double>(ranks);
}

class Reducer {
 public:
  /// Does all that one rank can fail at alone: the context, the libraries and the memory.
  Reducer(const Gpu& gpu, const AllreduceSettings& settings);

  [[nodiscard]] int version() const;
  [[nodiscard]] nccl::UniqueId new_id() const;
  // Every rank must call these two alike.
  void join(const nccl::UniqueId& id, int rank, int ranks);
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
