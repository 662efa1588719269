// These functions detect a job that runs several programs (MPMD), of which some may not be started
// through gpuseat.
#pragma once

#include <optional>

#include "launcher/allocation.hpp"

namespace gpuseat {

/// Returns the path of the file that an srun command line names with --multi-prog, if it has one.
std::optional<std::string> programs_file_in(const std::vector<std::string>& launch_line);

/// Returns the local ranks that are started through gpuseat in a job that also runs other programs.
/// The set is empty if those ranks are unknown. Returns nothing if every rank is known to be
/// started through gpuseat, or if there is no sign of a second program.
std::optional<CpuSet> wrapped_ranks_in_mpmd(const Launch& launch);

}  // namespace gpuseat
