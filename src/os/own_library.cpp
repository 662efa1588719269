#include "os/own_library.hpp"

#include "os/files.hpp"

namespace gpuseat {

std::string own_library(const std::string& name) {
  const std::string program = real_path("/proc/self/exe");
  return program.substr(0, program.rfind('/') + 1) + GPUSEAT_LIB_FROM_BIN "/gpuseat/" + name;
}

}  // namespace gpuseat
