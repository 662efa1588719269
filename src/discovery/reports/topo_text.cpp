// This file formats the matrix of connections between GPUs that `gpuseat topo` prints.
#include <algorithm>
#include <map>

#include "base/table.hpp"
#include "discovery/reports/reports.hpp"
#include "model/links.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

using PathMatrix = std::vector<std::vector<std::string>>;

/// A GpuRange is a run of consecutive GPUs, from `first` to `last` inclusive, that share one row
/// and one column of the printed matrix.
struct GpuRange {
  std::size_t first;
  std::size_t last;
};

/// Groups consecutive GPUs that have the same vendor, nearby CPUs and paths to the other GPUs. With
/// eight GPUs or fewer, each GPU is a group of its own.
std::vector<GpuRange> group_alike(const std::vector<Device>& gpus, const PathMatrix& paths) {
  constexpr std::size_t most_ungrouped = 8;
  std::vector<GpuRange> groups;
  for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    const std::size_t first = groups.empty() ? 0 : groups.back().first;
    bool alike = gpus.size() > most_ungrouped && gpu > 0 &&
                 gpus[gpu].vendor == gpus[first].vendor &&
                 gpus[gpu].near_cpus == gpus[first].near_cpus;
    for (std::size_t other = 0; alike && other < gpus.size(); ++other)
      alike = other == gpu || paths[gpu][other] == paths[first][other == first ? first + 1 : other];
    if (!alike) groups.push_back({gpu, gpu});
    groups.back().last = gpu;
  }
  return groups;
}

std::string name_of_group(const std::vector<Device>& gpus, const GpuRange& group) {
  const Device& first = gpus[group.first];
  const bool mixed = gpus.front().vendor != gpus.back().vendor;
  return fmt::format("{}{}{}", mixed ? title_of(first.vendor) : "GPU", smi_label(first),
                     group.last > group.first ? "-" + smi_label(gpus[group.last]) : "");
}

std::string nics_of_group(const Machine& machine, const std::vector<Device>& gpus,
                          const GpuRange& group) {
  std::vector<std::string> nics;
  for (std::size_t at = group.first; at <= group.last; ++at) {
    if (!gpus[at].nic.empty() && std::ranges::count(nics, gpus[at].nic) == 0)
      nics.push_back(gpus[at].nic);
  }
  const auto nic = std::ranges::find(machine.nics, gpus[group.first].nic, &Nic::name);
  if (nics.size() != 1 || nic == machine.nics.end()) return join(nics, ",");
  return fmt::format("{} ({})", nic->name,
                     pci_path(machine, gpus[group.first], nic->bridges, nic->near_cpus));
}

std::string meaning_of(const Link& link) {
  const std::array titles{"NVLink", "xGMI", "Xe Link"};
  const char* title = titles.at(static_cast<std::size_t>(link.kind));
  const bool counts = link.kind == LinkKind::nvlink && link.count;
  return fmt::format(
      "{}{}, {}", counts ? counted(static_cast<std::size_t>(link.count.value_or(0)), title) : title,
      link.switched ? " through switches" : "",
      link.gb_per_s ? fmt::format("{:.0f} GB/s each way", *link.gb_per_s) : "of unknown speed");
}

/// Returns the legend that explains the abbreviations in the printed matrix `table`. It leaves out
/// those that do not occur.
std::string legend_of(const std::string& table, const LinkTable& links, const Terminal& terminal) {
  std::map<std::string, std::string> direct;
  for (const auto& [ends, link] : links.all()) direct.emplace(link_word(link), meaning_of(link));
  std::vector<std::pair<std::string, std::string>> meanings(direct.begin(), direct.end());
  for (const auto& [word, meaning] : {std::pair{"CARD", "parts of one card"},
                                      {"PIX", "PCIe, through one switch"},
                                      {"PXB", "PCIe, through several switches"},
                                      {"PHB", "PCIe, through one host bridge"},
                                      {"NODE", "PCIe, within a NUMA node"},
                                      {"SYS", "PCIe, and between NUMA nodes"}}) {
    if (contains(table, word)) meanings.emplace_back(word, meaning);
  }
  std::string text;
  for (const auto& [word, meaning] : meanings)
    text += terminal.paragraph(fmt::format("{:6} {}", word, meaning), "  ");
  return text.empty() ? "" : "\n" + text;
}

}  // namespace

std::string topo_text(const Scan& scan, const Terminal& terminal) {
  auto gpus = all_gpus(scan);
  if (gpus.empty()) return "No GPU was found.\n";
  std::ranges::stable_sort(
      gpus, {}, [](const Device& gpu) { return std::tuple(gpu.vendor, !gpu.index, gpu.index); });
  const PathMatrix paths = path_matrix(scan.machine, gpus);
  const auto groups = group_alike(gpus, paths);
  std::vector<Table::Column> columns{{"smi"}};
  for (const GpuRange& group : groups) columns.push_back({name_of_group(gpus, group)});
  columns.insert(columns.end(), {{"NUMA"}, {"Near CPUs"}, {"NIC"}});
  Table table(columns, 1);
  for (const GpuRange& row : groups) {
    const Device& gpu = gpus[row.first];
    std::vector<std::string> cells{name_of_group(gpus, row)};
    for (const GpuRange& column : groups) cells.push_back(paths[row.first][column.last]);
    cells.insert(cells.end(), {number_text(gpu.numa), gpu.near_cpus.to_string(),
                               nics_of_group(scan.machine, gpus, row)});
    table.add(cells);
  }
  std::string text = table.text(terminal);
  text += legend_of(text, LinkTable(scan.machine, gpus), terminal);
  if (groups.size() == gpus.size()) return text;
  return text + "\n" +
         terminal.paragraph(
             "GPUs with the same links share a row. The diagonal shows how those GPUs are linked "
             "to each other.");
}

}  // namespace gpuseat
