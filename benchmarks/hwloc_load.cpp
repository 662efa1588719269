// This program is the baseline for gpuseat's start-up time. It only loads an hwloc topology with
// I/O devices, which any binding tool that is built on hwloc must do.
#include <hwloc.h>

int main() {
  hwloc_topology_t topology = nullptr;
  hwloc_topology_init(&topology);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  const bool found =
      hwloc_topology_load(topology) == 0 && hwloc_get_next_pcidev(topology, nullptr) != nullptr;
  return found ? 0 : 1;
}
