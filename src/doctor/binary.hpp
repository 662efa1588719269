// Executables and libraries, read without running them. For a helper process alone, since a file
// may be on a network file system, or shrink while it is mapped.
#pragma once

#include "base/environment.hpp"
#include "model/build.hpp"

namespace gpuseat {

struct Binary {
  Build build;
  std::string fault;  ///< why it is no program for this machine
  bool loads_libraries = false;
};

Binary read_binary(const std::string& path);

/// Asks the system's loader which libraries it would load, and fills in the runtime's, the
/// driver's and those that are missing. Gives the others' paths.
std::vector<std::string> resolve_libraries(Build& build, const Environment& environment);

}  // namespace gpuseat
