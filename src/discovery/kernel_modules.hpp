#pragma once

#include "os/files.hpp"

namespace gpuseat {

/// Fills in which kernels have the module, and what blocks it. `kernel` is the running one.
void find_kernel_module(const Files& files, std::string_view name, const std::string& kernel,
                        KernelModule& module);

}  // namespace gpuseat
