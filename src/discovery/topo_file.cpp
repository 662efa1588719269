#include "discovery/topo_file.hpp"

#include <algorithm>

#include "base/cpu_text.hpp"

namespace gpuseat {
namespace {

CpuSet cpus_at(const Message& place, const Machine& machine) {
  const auto node =
      std::ranges::find(machine.numa_nodes, place.number("numa").value_or(-1), &NumaNode::id);
  if (node != machine.numa_nodes.end() && machine.numa_nodes.size() > 1) return node->cpus;
  std::string mask = place.text("affinity");
  std::erase(mask, ',');
  return parse_cpu_mask(mask).value_or(CpuSet{}) & machine.cpus;
}

void move_to_places(auto& devices, const std::vector<Message>& places, const Machine& machine) {
  for (const Message& place : places) {
    for (auto& device : devices) {
      if (device.pci.empty() || place.text("pci") != device.pci) continue;
      device.bridges = place.text("bridges");
      if (const CpuSet near = cpus_at(place, machine); !near.empty()) device.near_cpus = near;
    }
  }
}

/// Applies the NCCL topology file at `path` to `machine`. Returns what is wrong with the file, as
/// the predicate of a sentence, or an empty string on success.
std::string apply_topo_file(Machine& machine, const Helpers& helpers, const std::string& path) {
  const auto child = helpers.start({"topo-file", path});
  if (!child->wait(helpers.deadline)) return "was not read in time";
  if (const Message* fault = child->find("fault")) return fault->text("text");
  if (!child->finished()) return "can't be read";
  for (const Device& gpu : machine.gpus) {
    const auto is_this_gpu = [&](const Message& place) { return place.text("pci") == gpu.pci; };
    if (!gpu.integrated && !gpu.pci.empty() && std::ranges::none_of(child->messages(), is_this_gpu))
      return fmt::format("lacks {}, so it seems to be another machine's", describe(gpu));
  }
  move_to_places(machine.gpus, child->messages(), machine);
  move_to_places(machine.nics, child->messages(), machine);
  return "";
}

}  // namespace

Findings follow_topo_file(Machine& machine, const Request& request) {
  const std::string path(request.environment().get("NCCL_TOPO_FILE"));
  if (path.empty() || machine.gpus.empty()) return {};
  std::string fault;
  try {
    fault = apply_topo_file(machine, request.helpers.until(60), path);
  } catch (const Error&) {
    fault = "can't be read, since no helper process starts";
  }
  if (fault.empty()) return {};
  return {{"bad-topo-file"_code, Severity::warning,
           fmt::format("The file {} in NCCL_TOPO_FILE {}. GPU locality is read from the kernel.",
                       shell_quote(path), fault),
           "Name the file that came with this machine's image, or unset NCCL_TOPO_FILE."}};
}

}  // namespace gpuseat
