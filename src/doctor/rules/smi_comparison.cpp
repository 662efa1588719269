#include "doctor/rules/smi_comparison.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "model/links.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

/// An IndexedGpu is a GPU that has an smi index, together with what the tool printed about it.
struct IndexedGpu {
  Device ours;
  /// `index` is the tool's own index for the GPU.
  int index;
  SmiGpu theirs;
};

bool has_address(const Device& gpu, std::string_view pci) {
  // A tool may print a partition's number in place of the PCI function.
  if (gpu.partition) return pci.starts_with(gpu.pci.substr(0, gpu.pci.rfind('.')));
  return pci == gpu.pci;
}

/// Pairs each GPU with the tool's entry at the same PCI address, so that a wrong index does not
/// make the links differ too. Partitions share an address, and so are paired by their index.
std::vector<IndexedGpu> pair_with_tool(const Scan& scan, const SmiGpus& printed) {
  std::vector<IndexedGpu> gpus;
  for (const Device& gpu : devices_of(scan.machine, scan.vendor)) {
    if (!gpu.index) continue;
    auto found = std::ranges::find_if(
        printed, [&](const auto& each) { return has_address(gpu, each.second.pci); });
    if (gpu.partition || found == printed.end()) found = printed.find(*gpu.index);
    gpus.push_back(found == printed.end() ? IndexedGpu{gpu, *gpu.index, {}}
                                          : IndexedGpu{gpu, found->first, found->second});
  }
  std::ranges::sort(gpus, {}, [](const IndexedGpu& gpu) { return gpu.ours.index; });
  return gpus;
}

/// Returns why nothing can be compared with `run`, or an empty string.
std::string why_unusable(const ToolRun& run, bool understood) {
  if (!run.failure.empty()) return run.failure;
  return understood ? "" : fmt::format("the output of {} was not understood", run.command);
}

Comparison compare_indices(const std::vector<IndexedGpu>& gpus, const SmiGpus& listed) {
  Comparison table{"Order: the PCI address behind each smi index", ""};
  std::set<int> seen;
  for (const IndexedGpu& gpu : gpus) {
    const int index = gpu.ours.index.value_or(0);
    const auto found = listed.find(index);
    const std::string pci = found == listed.end() ? "none" : found->second.pci;
    table.add(fmt::format("GPU {}", index), place_text(gpu.ours), pci, has_address(gpu.ours, pci));
    seen.insert(index);
  }
  for (const auto& [index, gpu] : listed) {
    if (!seen.contains(index)) table.add(fmt::format("GPU {}", index), "none", gpu.pci, false);
  }
  return table;
}

/// Joins `words` with spaces. Three or more equal words in a row are written once, as in "NV18*7".
std::string with_runs_folded(const std::vector<std::string>& words) {
  std::vector<std::string> folded;
  for (std::size_t at = 0; at < words.size();) {
    std::size_t run = 1;
    while (at + run < words.size() && words[at + run] == words[at]) ++run;
    if (run < 3) run = 1;
    folded.push_back(run == 1 ? words[at] : fmt::format("{}*{}", words[at], run));
    at += run;
  }
  return join(folded, " ");
}

Comparison compare_paths(const Scan& scan, const std::vector<IndexedGpu>& gpus) {
  Comparison table{"Links: the path from each GPU to every GPU", ""};
  std::vector<Device> devices;
  for (const IndexedGpu& gpu : gpus) devices.push_back(gpu.ours);
  const auto matrix = path_matrix(scan.machine, devices);
  for (std::size_t one = 0; one < gpus.size(); ++one) {
    const auto& paths = gpus[one].theirs.paths;
    std::vector<std::string> ours;
    std::vector<std::string> theirs;
    bool differs = false;
    for (std::size_t other = 0; other < gpus.size(); ++other) {
      const auto found = paths.find(gpus[other].index);
      ours.push_back(traits_of(scan.vendor).comparison->path_word(matrix[one][other]));
      theirs.push_back(found == paths.end() ? "?" : found->second);
      differs = differs || (found != paths.end() && ours.back() != theirs.back());
    }
    const std::string subject = "GPU " + smi_label(devices[one]);
    if (differs || std::ranges::count(theirs, "?") == 0) {
      table.add(subject, with_runs_folded(ours), with_runs_folded(theirs), !differs);
    } else {
      table.skip(subject, with_runs_folded(ours), "the tool left out some paths");
    }
  }
  return table;
}

Comparison compare_affinity(const Machine& machine, const std::vector<IndexedGpu>& gpus,
                            bool prints_cpus, const CpuSet& allowed) {
  Comparison table{prints_cpus ? "Affinity: the NUMA nodes and CPUs near each GPU"
                               : "Affinity: the NUMA nodes near each GPU",
                   ""};
  const auto text_of = [](const CpuSet& numa, const CpuSet& cpus) {
    return fmt::format("NUMA {}{}{}", numa.empty() ? "?" : numa.to_string(),
                       cpus.empty() ? "" : ", CPUs ", cpus.to_string());
  };
  CpuSet with_cpus;
  for (const NumaNode& node : machine.numa_nodes) with_cpus.insert(node.id);
  for (const auto& [gpu, index, theirs] : gpus) {
    CpuSet numa;
    for (const int node : numa_nodes_of(machine, gpu.near_cpus)) numa.insert(node);
    const std::string subject = "GPU " + smi_label(gpu);
    const std::string ours = text_of(numa, prints_cpus ? gpu.near_cpus : CpuSet());
    if (theirs.numa.empty() && theirs.near_cpus.empty()) {
      table.skip(subject, ours, "the tool printed no affinity");
      continue;
    }
    // The tool may also list the NUMA nodes of GPU memory, which have no CPUs.
    const bool same_numa = theirs.numa.empty() || (theirs.numa & with_cpus) == numa;
    const bool same_cpus =
        theirs.near_cpus.empty() || (gpu.near_cpus.includes(theirs.near_cpus) &&
                                     theirs.near_cpus.includes(gpu.near_cpus & allowed));
    table.add(subject, ours, text_of(theirs.numa, theirs.near_cpus), same_numa && same_cpus);
  }
  return table;
}

bool all_agree(const Comparison& table) {
  return table.omitted.empty() && table.count(ComparedRow::Result::agrees) == table.rows.size();
}

}  // namespace

std::string without_colour_codes(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto end = text.substr(at).starts_with("\x1b[")
                         ? text.find_first_not_of("0123456789;", at + 2)
                         : std::string_view::npos;
    if (end != std::string_view::npos && text[end] == 'm') {
      at = end;
    } else {
      plain += text[at];
    }
  }
  return plain;
}

Comparisons compare_with_smi(const Scan& scan, const SmiTool& tool, const ToolRun& list,
                             const ToolRun& topology, const CpuSet& allowed) {
  SmiGpus listed;
  if (list.failure.empty()) tool.list.read(list.output, listed);
  SmiGpus printed = listed;
  if (topology.failure.empty()) tool.topology.read(topology.output, printed);
  const auto gpus = pair_with_tool(scan, printed);

  Comparison indices = compare_indices(gpus, listed);
  indices.omitted = why_unusable(list, !listed.empty());
  Comparison paths = compare_paths(scan, gpus);
  paths.omitted = why_unusable(topology, std::ranges::any_of(printed, [](const auto& each) {
                                 return !each.second.paths.empty();
                               }));
  Comparison affinity = compare_affinity(scan.machine, gpus, tool.prints_cpus, allowed);
  if (affinity.count(ComparedRow::Result::not_compared) == gpus.size())
    affinity.omitted = paths.omitted;

  Comparisons result{{indices, paths, affinity}};
  for (Comparison& table : result.tables) table.source = tool.program;
  if (!all_agree(indices)) result.quoted.push_back(list);
  if (!all_agree(paths) || !all_agree(affinity)) result.quoted.push_back(topology);
  return result;
}

}  // namespace gpuseat
