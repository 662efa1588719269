#include "measure/reduction.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace gpuseat::bench {
namespace {

/// The test pattern repeats every `period` elements. The period is prime, so that a block of data
/// that is written at the wrong offset does not match the pattern.
constexpr std::size_t period = 1021;
static_assert(std::endian::native == std::endian::little);

// Dividing a float by `half_scale` changes its exponent bias from 127 to the 15 of half precision.
// Shifting the float's bits right by 13 then gives the half's bits.
constexpr float half_scale = 0x1p112F;

std::uint64_t bits_of(Element element, double value) {
  const auto single = static_cast<float>(value);
  switch (element) {
    case Element::half: return std::bit_cast<std::uint32_t>(single / half_scale) >> 13U;
    case Element::bfloat16: return std::bit_cast<std::uint32_t>(single) >> 16U;
    case Element::float32: return std::bit_cast<std::uint32_t>(single);
    case Element::float64: return std::bit_cast<std::uint64_t>(value);
    default: return static_cast<std::uint64_t>(value);
  }
}

double value_of(Element element, const unsigned char* bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, size_of(element));
  const auto low = static_cast<std::uint32_t>(bits);
  switch (element) {
    case Element::half: return std::bit_cast<float>(low << 13U) * half_scale;
    case Element::bfloat16: return std::bit_cast<float>(low << 16U);
    case Element::float32: return std::bit_cast<float>(low);
    case Element::float64: return std::bit_cast<double>(bits);
    default: return static_cast<double>(bits);
  }
}

/// Returns the input of `rank` for element `at`. In a sum or a product, only a few ranks give each
/// element a value other than 0 or 1 respectively, so that no result exceeds 127.
double input_of(Operation operation, std::size_t at, std::size_t rank, std::size_t ranks) {
  const std::size_t turn = (at * 16 + rank) % ranks;
  const std::size_t mixed = at * 7 + at / 5 + rank * 13;
  if (operation == Operation::prod)
    return static_cast<double>((at * 3 + rank) % ranks < 3 ? 2 + mixed % 3 : 1);
  if (operation == Operation::max || operation == Operation::min)
    return static_cast<double>(1 + mixed % 101);
  return static_cast<double>(turn < 16 ? 1 + mixed % 7 : 0);
}

double result_of(Operation operation, std::size_t at, std::size_t ranks) {
  double result = input_of(operation, at, 0, ranks);
  for (std::size_t rank = 1; rank < ranks; ++rank) {
    const double next = input_of(operation, at, rank, ranks);
    const std::array combined{result + next, result * next, std::max(result, next),
                              std::min(result, next), result + next};
    result = combined.at(static_cast<std::size_t>(operation));
  }
  return operation == Operation::avg ? result / static_cast<double>(ranks) : result;
}

}  // namespace

std::size_t size_of(Element element) {
  return std::array<std::size_t, 10>{1, 1, 4, 4, 8, 8, 2, 4, 8, 2}.at(
      static_cast<std::size_t>(element));
}

Reduction::Reduction(Element element, Operation operation, int rank, int ranks)
    : element_(element), input_(period * size_of(element)), output_(input_.size()) {
  const std::size_t size = size_of(element);
  const bool integral = element < Element::half;
  // A floating-point average needs a tolerance, because NCCL scales and rounds each input before it
  // adds them.
  if (operation == Operation::avg && !integral) tolerance_ = size == 2 ? 0.07 : 1e-5;
  for (std::size_t at = 0; at < period; ++at) {
    const double result = result_of(operation, at, static_cast<std::size_t>(ranks));
    expected_.push_back(integral ? std::floor(result) : result);
    const auto in = bits_of(element, input_of(operation, at, static_cast<std::size_t>(rank),
                                              static_cast<std::size_t>(ranks)));
    const auto out = bits_of(element, expected_.back());
    std::memcpy(&input_[at * size], &in, size);
    std::memcpy(&output_[at * size], &out, size);
  }
}

void Reduction::write_input(std::span<unsigned char> bytes) const {
  for (std::size_t at = 0; at < bytes.size(); at += input_.size()) {
    std::memcpy(&bytes[at], input_.data(), std::min(input_.size(), bytes.size() - at));
  }
}

std::size_t Reduction::count_wrong(std::span<const unsigned char> bytes) const {
  const std::size_t size = size_of(element_);
  std::size_t wrong = 0;
  for (std::size_t start = 0; start < bytes.size(); start += output_.size()) {
    const auto block = bytes.subspan(start, std::min(output_.size(), bytes.size() - start));
    if (std::memcmp(block.data(), output_.data(), block.size()) == 0) continue;
    for (std::size_t at = 0; at < block.size() / size; ++at) {
      if (!(std::abs(value_of(element_, &block[at * size]) - expected_[at]) <=
            tolerance_ * expected_[at]))
        ++wrong;
    }
  }
  return wrong;
}

}  // namespace gpuseat::bench
