// hwloc is loaded only where a machine file is read or made. Linking it would cost every rank a
// twentieth of its start-up, and fail the job on a node that lacks it.
#pragma once

#include <hwloc.h>

#include "os/library.hpp"
#include "os/own_library.hpp"

namespace gpuseat {

// NOLINTBEGIN(*-macro-*): only a macro gives both a function's name and its type
#define GPUSEAT_HWLOC(name) \
  decltype(&hwloc_##name) name = library.find<decltype(hwloc_##name)>("hwloc_" #name)

struct HwlocLibrary {
  Library library{own_library("libhwloc.so.15"), "libhwloc.so.15"};  // every hwloc 2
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
  /// Null before hwloc 2.4, whose header lacks it too.
  using KindInfo = int(hwloc_topology_t, unsigned, hwloc_bitmap_t, int*, unsigned*, hwloc_info_s**,
                       unsigned long);
  KindInfo* cpukinds_get_info = library.find<KindInfo>("hwloc_cpukinds_get_info");
};

#undef GPUSEAT_HWLOC
// NOLINTEND(*-macro-*)

/// Throws if it can't be loaded.
const HwlocLibrary& hwloc();

}  // namespace gpuseat
