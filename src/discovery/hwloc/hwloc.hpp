// This file wraps the parts of hwloc that gpuseat uses to read and write machine files.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <gpuseat/cpu_set.hpp>

#include "discovery/hwloc/hwloc_library.hpp"

namespace gpuseat {

/// A Topology owns an hwloc topology. It is loaded with hwloc's plugins off, because they start GPU
/// runtimes and try to open X displays.
class Topology {
 public:
  /// Loads a topology from the XML in `text`. Returns nullopt if hwloc rejects the XML.
  static std::optional<Topology> from_xml(const std::string& text);
  /// Builds a topology from an hwloc synthetic description, such as "pack:2 core:8 pu:2".
  static Topology from_synthetic(const std::string& description);
  /// Reads the topology of this node, or of a copy of /sys and /proc under `root` if that is set.
  static Topology from_kernel(const std::string& root);

  [[nodiscard]] hwloc_topology_t get() const { return handle_.get(); }
  [[nodiscard]] hwloc_obj_t root() const { return hwloc().get_obj_by_depth(get(), 0, 0); }
  [[nodiscard]] std::vector<hwloc_obj_t> objects(hwloc_obj_type_t type) const;
  /// Returns the CPUs of `object` that are in the topology's allowed set. For an I/O object, which
  /// has no CPUs, it uses the nearest ancestor that has some.
  [[nodiscard]] CpuSet cpus_of(hwloc_obj_t object) const;
  [[nodiscard]] std::string to_xml() const;

  /// Returns the CPUs of the efficiency cores. The set is empty if all cores are of one kind.
  [[nodiscard]] CpuSet slow_cpus() const;

 private:
  [[nodiscard]] CpuSet allowed_cpus(hwloc_const_bitmap_t bits) const;
  Topology();

  std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> handle_{
      nullptr, hwloc().topology_destroy};
};

/// Returns the address of an hwloc PCI device, such as "0000:c1:00.0".
std::string address_of(hwloc_obj_t pci);
/// Returns the value of the info attribute `name` of `object`, or an empty string if it has none.
std::string info_of(hwloc_obj_t object, const char* name);

}  // namespace gpuseat
