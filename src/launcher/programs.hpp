// Whether a job's ranks run several programs (MPMD), of which some may not go through gpuseat.
#pragma once

#include <optional>

#include "launcher/allocation.hpp"

namespace gpuseat {

struct OtherPrograms {
  /// The local ranks that do go through gpuseat; empty if they can't be told.
  CpuSet own_ranks;
};

/// The file that srun's --multi-prog reads.
std::optional<std::string> programs_file_in(const std::vector<std::string>& launch_line);

/// None if every rank is known to go through gpuseat, or if nothing shows a second program.
std::optional<OtherPrograms> other_programs(const Launch& launch);

}  // namespace gpuseat
