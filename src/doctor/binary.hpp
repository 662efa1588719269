// These functions inspect executables and libraries without running them. Call them only in a
// helper process: a file can block on a network file system, or shrink while it is mapped.
#pragma once

#include "base/environment.hpp"
#include "model/build.hpp"

namespace gpuseat {

/// Binary describes one executable or shared library.
struct Binary {
  Build build;
  /// `fault` says why the file can't run on this machine, such as "is empty". It is "" if it can.
  std::string fault;
  /// `loads_libraries` is true if the file needs shared libraries, and the dynamic loader can list
  /// them without running any code.
  bool loads_libraries = false;
};

/// Reads which GPU vendor, runtime version and GPU architectures the file `path` was built for.
Binary read_binary(const std::string& path);

/// Queries the dynamic loader for the libraries that `build.path` would load. Stores the GPU
/// runtime's library, the driver's library and any missing libraries in `build`. Returns the paths
/// of all the other libraries.
std::vector<std::string> resolve_libraries(Build& build, const Environment& environment);

}  // namespace gpuseat
