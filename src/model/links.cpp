#include "model/links.hpp"

#include <algorithm>

namespace gpuseat {
namespace {

template <typename Number>
std::optional<Number> sum_of(std::optional<Number> left, std::optional<Number> right) {
  return left && right ? std::optional(*left + *right) : std::nullopt;
}

void merge_link(Link& whole, const Link& part) {
  whole.count = sum_of(whole.count, part.count);
  whole.gb_per_s = sum_of(whole.gb_per_s, part.gb_per_s);
}

}  // namespace

LinkTable::LinkTable(const Machine& machine, const std::vector<Device>& gpus) {
  std::map<std::string_view, std::size_t> positions;
  for (std::size_t at = 0; at < gpus.size(); ++at) positions.emplace(gpus[at].id, at);
  const auto position_of = [&](std::string_view end) {
    const auto found = positions.find(end);
    return found != positions.end() ? found : positions.find(end.substr(0, end.find("/tile")));
  };
  const auto add = [&](std::size_t one, std::size_t other, Link link) {
    const auto [low, high] = std::minmax(one, other);
    link.from = gpus[low].id;
    link.to = gpus[high].id;
    const auto [entry, inserted] = links_.try_emplace({low, high}, link);
    if (!inserted) merge_link(entry->second, link);
  };
  std::map<std::size_t, Link> to_switches;
  for (const Link& link : machine.links) {
    const auto from = position_of(link.from);
    const auto to = position_of(link.to);
    if (from == positions.end() || from == to) continue;
    if (to != positions.end()) add(from->second, to->second, link);
    if (link.to.empty()) to_switches.emplace(from->second, link);
  }
  for (const auto& [one, first] : to_switches) {
    for (const auto& [other, second] : to_switches) {
      if (one < other) add(one, other, first.gb_per_s < second.gb_per_s ? first : second);
    }
  }
}

const Link* LinkTable::between(std::size_t one, std::size_t other) const {
  const auto found = links_.find(std::minmax(one, other));
  return found != links_.end() ? &found->second : nullptr;
}

void add_link(std::vector<Link>& links, const Link& link) {
  const auto same = std::ranges::find_if(
      links, [&](const Link& each) { return each.from == link.from && each.to == link.to; });
  if (same == links.end()) return links.push_back(link);
  merge_link(*same, link);
}

int common_bridges(std::string_view left, std::string_view right) {
  const auto ours = split(left, '/');
  const auto theirs = split(right, '/');
  return static_cast<int>(std::ranges::mismatch(ours, theirs).in1 - ours.begin());
}

std::string pci_path(const Machine& machine, const Device& gpu, std::string_view bridges,
                     const CpuSet& near_cpus) {
  // Compare NUMA nodes first, because a VM may put devices of several NUMA nodes under one bridge.
  if (numa_nodes_of(machine, gpu.near_cpus) != numa_nodes_of(machine, near_cpus)) return "SYS";
  const int common = common_bridges(gpu.bridges, bridges);
  if (common < 2) return common == 1 ? "PHB" : "NODE";
  const auto depth = std::max(std::ssize(split(gpu.bridges, '/')), std::ssize(split(bridges, '/')));
  return depth - common <= 1 ? "PIX" : "PXB";
}

std::string link_word(const Link& link) {
  if (link.kind == LinkKind::nvlink) return link.count ? fmt::format("NV{}", *link.count) : "NV";
  return (link.kind == LinkKind::xgmi ? "XG" : "XE") +
         (link.gb_per_s ? fmt::format("{:.0f}", *link.gb_per_s) : "");
}

std::vector<std::vector<std::string>> path_matrix(const Machine& machine,
                                                  const std::vector<Device>& gpus) {
  const LinkTable table(machine, gpus);
  std::vector matrix(gpus.size(), std::vector<std::string>(gpus.size(), "X"));
  for (std::size_t one = 0; one < gpus.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      const Device& peer = gpus[other];
      std::string word = "CARD";
      if (const Link* link = table.between(one, other)) {
        word = link_word(*link);
      } else if (peer.pci.empty() || gpus[one].pci.empty()) {
        word = "?";
      } else if (peer.pci != gpus[one].pci) {
        word = pci_path(machine, gpus[one], peer.bridges, peer.near_cpus);
      }
      matrix[one][other] = matrix[other][one] = word;
    }
  }
  return matrix;
}

std::string width_text(const Gpu& gpu) {
  if (!gpu.link_width) return "";
  const bool narrow = gpu.link_width < gpu.max_link_width;
  return fmt::format("x{}{}", *gpu.link_width,
                     narrow ? fmt::format(" of x{}", gpu.max_link_width.value_or(0)) : "");
}

}  // namespace gpuseat
