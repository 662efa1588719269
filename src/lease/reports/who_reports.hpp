#pragma once

#include "base/terminal.hpp"
#include "model/lease.hpp"

namespace gpuseat {

/// Returns the tables that `gpuseat who` prints. `now` is the time in milliseconds since 1970.
std::string who_text(const std::vector<GpuUse>& gpus, const std::vector<LeaseInfo>& queue,
                     std::int64_t now, const Terminal& terminal);
/// Returns the JSON output of `gpuseat who`.
std::string who_document(const std::vector<GpuUse>& gpus, const std::vector<LeaseInfo>& queue,
                         const Findings& findings);

}  // namespace gpuseat
