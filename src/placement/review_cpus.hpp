// Whether ranks are far from their GPUs or short of cores, and which change would mend that.
#pragma once

#include "placement/decide.hpp"
#include "placement/layout.hpp"

namespace gpuseat {

void review_cpus(Decision& decision, const Layout& layout, const Scan& scan, const Peers& peers,
                 const Settings& settings);

}  // namespace gpuseat
