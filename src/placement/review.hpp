// What the user should know about a layout.
#pragma once

#include "placement/decide.hpp"
#include "placement/layout.hpp"

namespace gpuseat {

/// Adds the findings, and notes the shared GPUs. Throws if GPUs are shared and may not be.
void review(Decision& decision, const Layout& layout, const Scan& scan, const Peers& peers,
            const Settings& settings);

}  // namespace gpuseat
