// Inputs for an all-reduce whose right result every type holds exactly, at any number of ranks.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace gpuseat::bench {

// In the order of ncclDataType_t and ncclRedOp_t, and spelt as nccl-tests spells them.
enum class Element { int8, uint8, int32, uint32, int64, uint64, half, single, twice, bfloat16 };
enum class Operation { sum, prod, max, min, avg };
constexpr auto spellings(Element /*tag*/) {
  return std::array{"int8",   "uint8", "int32", "uint32", "int64",
                    "uint64", "half",  "float", "double", "bfloat16"};
}
constexpr auto spellings(Operation /*tag*/) {
  return std::array{"sum", "prod", "max", "min", "avg"};
}

std::size_t size_of(Element element);

class Reduction {
 public:
  Reduction(Element element, Operation operation, int rank, int ranks);

  /// The pattern repeats every period_bytes().
  [[nodiscard]] std::size_t period_bytes() const { return input_.size(); }
  void write_input(std::span<unsigned char> bytes) const;
  [[nodiscard]] std::size_t count_wrong(std::span<const unsigned char> bytes) const;

 private:
  Element element_;
  double tolerance_ = 0;
  std::vector<unsigned char> input_;
  std::vector<unsigned char> output_;
  std::vector<double> expected_;
};

}  // namespace gpuseat::bench
