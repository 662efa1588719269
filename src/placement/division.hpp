// Ranks do not talk. This decides what one rank can safely assume about the others: with whom it
// divides its GPUs, and whether they all know the same pool of CPUs.
#pragma once

#include <optional>

#include "launcher/rank.hpp"
#include "model/survey.hpp"

namespace gpuseat {

struct Division {
  int place = 0;        ///< this rank, among
  int ranks = 1;        ///< those that divide these GPUs
  bool modulo = false;  ///< the others are unknown: take GPU `place` mod V
  bool one_view = true;
  std::optional<CpuSet> pool{};  ///< none: the rank keeps its CPUs
  Findings findings{};
};

/// `bind` says whether the CPUs are wanted at all.
Division divide(const Survey& survey, std::size_t granted, const Rank& rank, const Process& process,
                const SeatOptions& options, bool bind);

/// The CPUs that the node's ranks may divide, or nothing if this rank is to keep its own.
std::optional<CpuSet> pool_of(const Environment& environment, const Identity& self,
                              const SeatOptions& options);

}  // namespace gpuseat
