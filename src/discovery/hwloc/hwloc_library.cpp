#include "discovery/hwloc/hwloc_library.hpp"

#include <gpuseat/finding.hpp>

#include "model/catalogue.hpp"

namespace gpuseat {

const HwlocLibrary& hwloc() {
  static const HwlocLibrary loaded;
  // hwloc_topology_set_components, added in hwloc 2.1, is the newest function that is required.
  if (loaded.topology_set_components != nullptr) return loaded;
  const Library& library = loaded.library;
  throw Error("helper-failed"_code,
              fmt::format("Machine files need hwloc 2.1 or later, but {}.",
                          library ? library.path() + " is not such a version"
                                  : "hwloc can't be loaded: " + library.error()),
              "Install hwloc (Debian: libhwloc15), or put its folder on LD_LIBRARY_PATH.");
}

}  // namespace gpuseat
