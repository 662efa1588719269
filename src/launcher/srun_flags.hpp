// A plan as srun's own flags, for users who may not put a wrapper before their program.
#pragma once

#include <gpuseat/seat.hpp>

#include "model/scan.hpp"

namespace gpuseat {

/// One line. Throws if srun has no way to say what the plan does.
std::string srun_flags(const Scan& scan, const Plan& plan, Bind bind);

}  // namespace gpuseat
