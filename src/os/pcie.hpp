#pragma once

#include "os/files.hpp"

namespace gpuseat {

/// Sets the PCIe link fields of `gpu` to the smallest current width and the lowest maximum speed of
/// any link between the card and the host. Also sets the card's own maximum width.
void read_link(const Files& files, Device& gpu);

}  // namespace gpuseat
