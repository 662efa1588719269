// These functions check the direct links, such as NVLink, between the GPUs that each rank gets.
#pragma once

#include "placement/layout.hpp"

namespace gpuseat {

/// Returns whether GPU-to-GPU links affect the placement. They do if some rank gets several GPUs,
/// but not all of the node's.
bool needs_link_info(const Scan& scan, const Peers& peers, const Settings& settings);

/// Adds findings if GPU-to-GPU links are down or unknown, or if a rank's GPUs have no direct link.
void review_links(Findings& findings, const Layout& layout, const Scan& scan, const Peers& peers,
                  const Settings& settings);

}  // namespace gpuseat
