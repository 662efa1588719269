// This file reads the links between GPUs from the bandwidth matrices that hwloc's plugins store.
#include <algorithm>
#include <span>

#include "discovery/hwloc/hwloc_devices.hpp"
#include "model/links.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

/// Returns the id of the GPU, partition or tile that `object`, one of the `rows` of an hwloc
/// bandwidth matrix, represents. Returns an empty string for an NVSwitch, and nullopt for anything
/// else.
std::optional<std::string> endpoint_id(hwloc_obj_t object, std::span<hwloc_obj_t> rows,
                                       const Machine& machine) {
  if (object == nullptr) return std::nullopt;
  if (object->subtype != nullptr && std::string_view(object->subtype) == "NVSwitch") return "";
  // Skip a card whose tiles have their own rows in the matrix, or its links would be counted twice.
  if (std::ranges::any_of(rows,
                          [&](hwloc_obj_t row) { return row != nullptr && row->parent == object; }))
    return std::nullopt;
  hwloc_obj_t pci = object;
  while (pci != nullptr && pci->type != HWLOC_OBJ_PCI_DEVICE) pci = pci->parent;
  if (pci == nullptr) return std::nullopt;
  std::vector<const Device*> own;
  for (const Device& gpu : machine.gpus) {
    if (gpu.pci == address_of(pci)) own.push_back(&gpu);
  }
  if (own.empty()) return std::nullopt;
  const auto place = static_cast<std::size_t>(std::ranges::count_if(rows, [&](hwloc_obj_t row) {
    return row != nullptr && row->parent == object->parent &&
           row->sibling_rank < object->sibling_rank;
  }));
  const Device& first = *own.front();
  const bool tile = !first.mig && place < first.parts.size() &&
                    (object->parent != pci || object->next_sibling != nullptr || place > 0) &&
                    object->io_arity == 0;
  return tile ? part_of(first, first.parts[place]).id : own[std::min(place, own.size() - 1)]->id;
}

void add_matrix(const hwloc_distances_s& matrix, LinkKind kind, Machine& machine) {
  const std::span rows(matrix.objs, matrix.nbobjs);
  std::vector<std::optional<std::string>> ends;
  for (hwloc_obj_t row : rows) ends.push_back(endpoint_id(row, rows, machine));
  for (std::size_t one = 0; one < rows.size(); ++one) {
    for (std::size_t other = 0; other < rows.size(); ++other) {
      const std::string from = ends[one].value_or("");
      const auto& to = ends[other];
      const std::uint64_t mb_per_s = matrix.values[one * rows.size() + other];
      if (from.empty() || !to || mb_per_s == 0 || (!to->empty() && other <= one)) continue;
      Link link{from, *to, kind, std::nullopt, static_cast<double>(mb_per_s) / 1e3, to->empty()};
      // Derive the number of NVLinks from the bandwidth. hwloc 2 records 25000 MB/s for each link,
      // or 20000 MB/s for each link of NVLink's first version.
      for (const std::uint64_t each : {20'000U, 25'000U}) {
        if (kind == LinkKind::nvlink && mb_per_s % each == 0)
          link.count = static_cast<int>(mb_per_s / each);
      }
      link.switched ? add_link(machine.links, link) : machine.links.push_back(link);
    }
  }
}

}  // namespace

void read_link_matrices(const Topology& topology, Machine& machine) {
  for (const Vendor vendor : vendors) {
    const VendorTraits& traits = traits_of(vendor);
    if (machine.driver(vendor).links_known) continue;
    unsigned count = 1;
    hwloc_distances_s* matrix = nullptr;
    const int error =
        hwloc().distances_get_by_name(topology.get(), traits.hwloc_matrix, &count, &matrix, 0);
    if (error != 0 || matrix == nullptr) continue;
    add_matrix(*matrix, traits.link_kind, machine);
    hwloc().distances_release(topology.get(), matrix);
    machine.driver(vendor).links_known = true;
  }
}

}  // namespace gpuseat
