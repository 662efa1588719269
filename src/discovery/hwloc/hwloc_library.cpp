#include "discovery/hwloc/hwloc_library.hpp"

#include <gpuseat/finding.hpp>

#include "base/text.hpp"

namespace gpuseat {

const HwlocLibrary& hwloc() {
  static const HwlocLibrary loaded;
  if (loaded.topology_set_components != nullptr) return loaded;  // the newest of them, from 2.1
  const Library& library = loaded.library;
  throw Error("helper-failed"_code,
              fmt::format("Machine files need hwloc 2.1 or later, but {}.",
                          library ? library.path() + " is not that"
                                  : "it can't be loaded: " + library.error()),
              "Install it (Debian: libhwloc15), or put its folder on LD_LIBRARY_PATH.");
}

}  // namespace gpuseat
