// The matrix of `gpuseat topo`.
#include <algorithm>
#include <set>

#include "base/table.hpp"
#include "discovery/reports/reports.hpp"
#include "model/links.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

using PathMatrix = std::vector<std::vector<std::string>>;

/// Consecutive GPUs that have one row.
struct Fold {
  std::size_t first;
  std::size_t last;
};

std::vector<Fold> fold_alike(const std::vector<Device>& gpus, const PathMatrix& paths) {
  constexpr std::size_t fits_unfolded = 8;
  std::vector<Fold> folds;
  for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    const std::size_t first = folds.empty() ? 0 : folds.back().first;
    bool alike = gpus.size() > fits_unfolded && gpu > 0 && gpus[gpu].vendor == gpus[first].vendor &&
                 gpus[gpu].near_cpus == gpus[first].near_cpus;
    for (std::size_t other = 0; alike && other < gpus.size(); ++other)
      alike = other == gpu || paths[gpu][other] == paths[first][other == first ? first + 1 : other];
    if (!alike) folds.push_back({gpu, gpu});
    folds.back().last = gpu;
  }
  return folds;
}

std::string name_of_fold(const std::vector<Device>& gpus, const Fold& fold) {
  const Device& first = gpus[fold.first];
  const bool mixed = gpus.front().vendor != gpus.back().vendor;
  return fmt::format("{}{}{}", mixed ? title_of(first.vendor) : "GPU", smi_label(first),
                     fold.last > fold.first ? "-" + smi_label(gpus[fold.last]) : "");
}

std::string nics_of_fold(const Machine& machine, const std::vector<Device>& gpus,
                         const Fold& fold) {
  std::vector<std::string> nics;
  for (std::size_t at = fold.first; at <= fold.last; ++at) {
    if (!gpus[at].nic.empty() && std::ranges::count(nics, gpus[at].nic) == 0)
      nics.push_back(gpus[at].nic);
  }
  const auto nic = std::ranges::find(machine.nics, gpus[fold.first].nic, &Nic::name);
  if (nics.size() != 1 || nic == machine.nics.end()) return join(nics, ",");
  return fmt::format("{} ({})", nic->name,
                     pci_path(machine, gpus[fold.first], nic->bridges, nic->near_cpus));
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

/// Only for the words that `table` has.
std::string legend_of(const std::string& table, const LinkTable& links, const Terminal& terminal) {
  std::vector<std::pair<std::string, std::string>> meanings;
  for (const auto& [ends, link] : links.all()) {
    if (std::ranges::count(meanings, link_word(link),
                           &std::pair<std::string, std::string>::first) == 0)
      meanings.emplace_back(link_word(link), meaning_of(link));
  }
  std::ranges::sort(meanings);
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
  const auto folds = fold_alike(gpus, paths);
  std::vector<Table::Column> columns{{"smi"}};
  for (const Fold& fold : folds) columns.push_back({name_of_fold(gpus, fold)});
  columns.insert(columns.end(), {{"NUMA"}, {"Near CPUs"}, {"NIC"}});
  Table table(columns, 1);
  for (const Fold& row : folds) {
    const Device& gpu = gpus[row.first];
    std::vector<std::string> cells{name_of_fold(gpus, row)};
    for (const Fold& column : folds) cells.push_back(paths[row.first][column.last]);
    cells.insert(cells.end(), {number_text(gpu.numa), gpu.near_cpus.to_string(),
                               nics_of_fold(scan.machine, gpus, row)});
    table.add(cells);
  }
  const std::string text = table.text(terminal);
  return text + legend_of(text, LinkTable(scan.machine, gpus), terminal) +
         (folds.size() < gpus.size()
              ? "\n" + terminal.paragraph("GPUs that are linked alike share a row. On the diagonal "
                                          "is the way between them.")
              : "");
}

}  // namespace gpuseat
