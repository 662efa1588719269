// This file mocks NCCL and RCCL. It computes real reductions, and the ranks exchange their data
// through files in the simulated node's folder.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "spec.hpp"

namespace {

using Id = std::array<char, 128>;

struct Communicator {
  std::string name;
  int rank;
  int ranks;
  int calls = 0;

  [[nodiscard]] std::string file(int of) const {
    return standin::in_tree("/nccl." + name + "." + std::to_string(calls) + "." +
                            std::to_string(of));
  }
};

/// A ShortFloat is a positive 16-bit floating-point number with `Fraction` bits of mantissa.
template <int Fraction>
struct ShortFloat {
  static constexpr int bias = (1 << (14 - Fraction)) - 1;
  std::uint16_t bits = 0;

  explicit ShortFloat(double value) {
    if (!(value > 0)) return;
    const int exponent = std::ilogb(value);
    bits = static_cast<std::uint16_t>(((exponent + bias - 1) << Fraction) +
                                      std::lround(std::ldexp(value, Fraction - exponent)));
  }
  explicit operator double() const {
    return bits == 0 ? 0
                     : std::ldexp((1 << Fraction) + bits % (1 << Fraction),
                                  (bits >> Fraction) - bias - Fraction);
  }
};

template <typename Element>
void reduce(Communicator& comm, const void* in, void* out, std::size_t count, int operation) {
  const auto bytes = static_cast<std::streamsize>(count * sizeof(Element));
  ++comm.calls;
  std::ofstream(comm.file(comm.rank) + ".new").write(static_cast<const char*>(in), bytes);
  std::rename((comm.file(comm.rank) + ".new").c_str(), comm.file(comm.rank).c_str());
  std::vector<double> results(count);
  std::vector<Element> theirs(count, Element(0));
  for (int rank = 0; rank < comm.ranks; ++rank) {
    while (!std::ifstream(comm.file(rank)).read(reinterpret_cast<char*>(theirs.data()), bytes))
      ::usleep(200);
    for (std::size_t at = 0; at < count; ++at) {
      const auto next = static_cast<double>(theirs[at]);
      const double so_far = results[at];
      const std::array combined{so_far + next, so_far * next, std::max(so_far, next),
                                std::min(so_far, next), so_far + next};
      results[at] = rank == 0 ? next : combined.at(operation);
    }
  }
  const bool corrupt = standin::settings()["nccl_corrupt"] == std::to_string(comm.rank);
  if (corrupt && count > 0) results[count / 2] += 1;
  for (std::size_t at = 0; at < count; ++at)
    static_cast<Element*>(out)[at] = Element(results[at] / (operation == 4 ? comm.ranks : 1));
}

}  // namespace

extern "C" {

int ncclGetVersion(int* version) {
  *version = 22803;
  return 0;
}

int ncclGetUniqueId(Id* id) {
  return standin::give(std::to_string(::getpid()), id->data(), id->size());
}

int ncclCommInitRank(Communicator** comm, int ranks, Id id, int rank) {
  static Communicator only{id.data(), rank, ranks};
  *comm = &only;
  while (standin::settings()["nccl_stall"] == std::to_string(rank)) ::pause();
  constexpr int system_error = 2;  // 2 is NCCL's ncclSystemError.
  return standin::settings()["nccl_fail"] == std::to_string(rank) ? system_error : 0;
}

int ncclAllReduce(const void* in, void* out, std::size_t count, int type, int operation,
                  Communicator* comm, void* stream) {
  const std::array by_type{reduce<std::int8_t>,    reduce<std::uint8_t>, reduce<std::int32_t>,
                           reduce<std::uint32_t>,  reduce<std::int64_t>, reduce<std::uint64_t>,
                           reduce<ShortFloat<10>>, reduce<float>,        reduce<double>,
                           reduce<ShortFloat<7>>};
  by_type.at(type)(*comm, in, out, count, operation);
  // Advance the stream's simulated clock (see memory.hpp) by 10 microseconds, unless the test set
  // "nccl_instant".
  if (standin::settings()["nccl_instant"].empty()) *static_cast<double*>(stream) += 0.01;
  return 0;
}
}
