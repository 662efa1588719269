#pragma once

#include "os/files.hpp"

namespace gpuseat {

/// Fills in the width and the top speed of the weakest PCIe link between the card and the host.
void read_link(const Files& files, Device& gpu);

}  // namespace gpuseat
