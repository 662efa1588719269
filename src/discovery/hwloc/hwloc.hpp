// An hwloc topology with its plugins off: they start GPU runtimes and try X displays.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <gpuseat/cpu_set.hpp>

#include "discovery/hwloc/hwloc_library.hpp"

namespace gpuseat {

class Topology {
 public:
  /// Nothing if hwloc refuses the text.
  static std::optional<Topology> from_xml(const std::string& text);
  static Topology from_synthetic(const std::string& description);
  /// This node, or the copy of its files under `root`.
  static Topology from_kernel(const std::string& root);

  [[nodiscard]] hwloc_topology_t get() const { return handle_.get(); }
  [[nodiscard]] hwloc_obj_t root() const { return hwloc().get_obj_by_depth(get(), 0, 0); }
  [[nodiscard]] std::vector<hwloc_obj_t> objects(hwloc_obj_type_t type) const;
  /// Within the allowed set. For an I/O object, those of its first ancestor that has any.
  [[nodiscard]] CpuSet cpus_of(hwloc_obj_t object) const;
  [[nodiscard]] std::string to_xml() const;

  /// Those of the efficiency cores.
  [[nodiscard]] CpuSet slow_cpus() const;

 private:
  [[nodiscard]] CpuSet allowed_cpus(hwloc_const_bitmap_t bits) const;
  Topology();

  std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> handle_{
      nullptr, hwloc().topology_destroy};
};

std::string address_of(hwloc_obj_t pci);
/// Empty if the object has none of that name.
std::string info_of(hwloc_obj_t object, const char* name);

}  // namespace gpuseat
