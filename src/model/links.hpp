// These functions describe the connection between two devices of a node: a direct link, or PCIe.
#pragma once

#include <map>

#include "model/machine.hpp"

namespace gpuseat {

/// A LinkTable holds the direct links (NVLink, xGMI or Xe Link) between pairs of the given GPUs. A
/// tile's links count as its card's, and all the GPUs that link to a switch are linked to each
/// other.
class LinkTable {
 public:
  LinkTable(const Machine& machine, const std::vector<Device>& gpus);

  /// Returns the direct link between two GPUs, or null if they have none. The arguments are
  /// positions in the list of GPUs that the constructor received.
  [[nodiscard]] const Link* between(std::size_t one, std::size_t other) const;
  [[nodiscard]] const auto& all() const { return links_; }

 private:
  std::map<std::pair<std::size_t, std::size_t>, Link> links_;
};

/// Appends `link` to `links`. If an entry already has the same two ends, adds the link's count and
/// bandwidth to that entry instead.
void add_link(std::vector<Link>& links, const Link& link);

/// Returns how many PCI bridges two devices have in common, including the host bridge. Each
/// argument lists a device's bridges from the host bridge down, separated by '/'.
int common_bridges(std::string_view left, std::string_view right);

/// Classifies the PCIe path between `gpu` and another GPU or NIC, which has the given bridges and
/// local CPUs. Returns the label that nvidia-smi uses: PIX, PXB, PHB, NODE or SYS.
std::string pci_path(const Machine& machine, const Device& gpu, std::string_view bridges,
                     const CpuSet& near_cpus);

/// Returns a link's label: "NV6" for six NVLinks, "XG50" for 50 GB/s of xGMI, or "XE20" for 20 GB/s
/// of Xe Link.
std::string link_word(const Link& link);

/// Returns a matrix like that of `nvidia-smi topo -m`. Each cell labels the direct link between two
/// GPUs, or their PCIe path if they have no direct link.
std::vector<std::vector<std::string>> path_matrix(const Machine& machine,
                                                  const std::vector<Device>& gpus);

/// Formats a GPU's PCIe link width as "x16", or as "x4 of x16" if it is below the maximum. Returns
/// an empty string if the width is unknown.
std::string width_text(const Gpu& gpu);

}  // namespace gpuseat
