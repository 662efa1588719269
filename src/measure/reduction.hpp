// Reduction generates inputs for an all-reduce and checks the output. The inputs are chosen so that
// every element type holds the correct result exactly, for any number of ranks.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace gpuseat::bench {

// Element and Operation have the same values as ncclDataType_t and ncclRedOp_t. spellings() returns
// the names that nccl-tests uses for them.
enum class Element { int8, uint8, int32, uint32, int64, uint64, half, float32, float64, bfloat16 };
enum class Operation { sum, prod, max, min, avg };
constexpr auto spellings(Element /*tag*/) {
  return std::array{"int8",   "uint8", "int32", "uint32", "int64",
                    "uint64", "half",  "float", "double", "bfloat16"};
}
constexpr auto spellings(Operation /*tag*/) {
  return std::array{"sum", "prod", "max", "min", "avg"};
}

/// Returns the size in bytes of one value of the type `element`.
std::size_t size_of(Element element);

class Reduction {
 public:
  Reduction(Element element, Operation operation, int rank, int ranks);

  /// Returns the number of bytes after which the input and the expected output repeat.
  [[nodiscard]] std::size_t period_bytes() const { return input_.size(); }
  /// Fills `bytes` with this rank's input to the all-reduce.
  void write_input(std::span<unsigned char> bytes) const;
  /// Returns how many elements of the all-reduce's output `bytes` differ from the expected result.
  [[nodiscard]] std::size_t count_wrong(std::span<const unsigned char> bytes) const;

 private:
  Element element_;
  double tolerance_ = 0;
  std::vector<unsigned char> input_;
  std::vector<unsigned char> output_;
  std::vector<double> expected_;
};

}  // namespace gpuseat::bench
