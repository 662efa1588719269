// srun_flags() expresses a planned placement of GPUs and CPUs as srun's own flags. It is for users
// who cannot start their program through a wrapper such as `gpuseat run`.
#pragma once

#include <gpuseat/seat.hpp>

#include "model/scan.hpp"

namespace gpuseat {

/// Returns, as one line, the srun flags that give each rank its GPUs and CPUs in `plan`. Throws if
/// srun cannot express the plan.
std::string srun_flags(const Scan& scan, const Plan& plan, Bind bind);

}  // namespace gpuseat
