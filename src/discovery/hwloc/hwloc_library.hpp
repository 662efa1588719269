// hwloc is loaded at run time, and only when a machine file is read or written. Linking it would
// add about 5% to every rank's start-up time, and would fail the job on a node that lacks hwloc.
#pragma once

#include <hwloc.h>

#include "os/library.hpp"
#include "os/own_library.hpp"

namespace gpuseat {

// NOLINTBEGIN(*-macro-*): only a macro can derive both a symbol and its type from one name.
#define GPUSEAT_HWLOC(name) \
  decltype(&hwloc_##name) name = library.find<decltype(hwloc_##name)>("hwloc_" #name)

/// HwlocLibrary holds the loaded hwloc library and a pointer to each function that gpuseat calls.
struct HwlocLibrary {
  // Every release of hwloc 2 has the soname libhwloc.so.15.
  Library library{own_library("libhwloc.so.15"), "libhwloc.so.15"};
  GPUSEAT_HWLOC(bitmap_alloc);
  GPUSEAT_HWLOC(bitmap_first);
  GPUSEAT_HWLOC(bitmap_free);
  GPUSEAT_HWLOC(bitmap_isset);
  GPUSEAT_HWLOC(bitmap_next);
  GPUSEAT_HWLOC(distances_get_by_name);
  GPUSEAT_HWLOC(distances_release);
  GPUSEAT_HWLOC(free_xmlbuffer);
  GPUSEAT_HWLOC(get_obj_by_depth);
  GPUSEAT_HWLOC(get_type_depth);
  GPUSEAT_HWLOC(obj_add_info);
  GPUSEAT_HWLOC(topology_destroy);
  GPUSEAT_HWLOC(topology_export_xmlbuffer);
  GPUSEAT_HWLOC(topology_get_allowed_cpuset);
  GPUSEAT_HWLOC(topology_init);
  GPUSEAT_HWLOC(topology_insert_misc_object);
  GPUSEAT_HWLOC(topology_load);
  GPUSEAT_HWLOC(topology_set_components);
  GPUSEAT_HWLOC(topology_set_io_types_filter);
  GPUSEAT_HWLOC(topology_set_synthetic);
  GPUSEAT_HWLOC(topology_set_type_filter);
  GPUSEAT_HWLOC(topology_set_xmlbuffer);
  /// KindInfo is the type of hwloc_cpukinds_get_info, which headers before hwloc 2.4 do not
  /// declare. With such an older library, `cpukinds_get_info` is null.
  using KindInfo = int(hwloc_topology_t, unsigned, hwloc_bitmap_t, int*, unsigned*, hwloc_info_s**,
                       unsigned long);
  KindInfo* cpukinds_get_info = library.find<KindInfo>("hwloc_cpukinds_get_info");
};

#undef GPUSEAT_HWLOC
// NOLINTEND(*-macro-*)

/// Returns hwloc's functions, and loads the library on the first call. Throws if the library cannot
/// be loaded or is older than 2.1.
const HwlocLibrary& hwloc();

}  // namespace gpuseat
