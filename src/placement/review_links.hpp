// What the links between GPUs mean for the seats.
#pragma once

#include "placement/layout.hpp"

namespace gpuseat {

/// Whether a rank will have several GPUs, and not simply all the node's.
bool links_matter(const Scan& scan, const Peers& peers, const Settings& settings);

void review_links(Findings& findings, const Layout& layout, const Scan& scan, const Peers& peers,
                  const Settings& settings);

}  // namespace gpuseat
