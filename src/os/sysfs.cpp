#include "os/sysfs.hpp"

#include <algorithm>

#include "base/cpu_text.hpp"
#include "base/pci.hpp"

namespace gpuseat {
namespace {

std::string cpu_path(int cpu, std::string_view file) {
  return fmt::format("/sys/devices/system/cpu/cpu{}/{}", cpu, file);
}

/// Returns the groups of online CPUs, such as cores or caches, that cover `cpus`. `read(cpu)`
/// returns the group of one CPU, or an empty set if unknown. It is called once for each group.
template <typename Read>
std::vector<CpuSet> read_sets(const CpuSet& cpus, const CpuSet& online, Read read) {
  std::vector<CpuSet> sets;
  CpuSet covered;
  for (const int cpu : cpus.to_vector()) {
    if (covered.contains(cpu)) continue;
    CpuSet set = read(cpu);
    if (!online.includes(set)) set = set & online;
    // An empty set means that this kernel or sandbox does not provide the sysfs file.
    if (set.empty()) break;
    covered |= set;
    sets.push_back(std::move(set));
  }
  return sets;
}

CpuSet read_slow_cpus(const Files& files, const std::vector<CpuSet>& cores) {
  // Linux lists Intel's efficiency cores under cpu_atom, their own performance-counter device.
  // Arm's efficiency cores are recognised by a lower cpu_capacity.
  CpuSet slow = files.cpus("/sys/devices/cpu_atom/cpus");
  const auto capacity = [&](const CpuSet& core) {
    return parse_number(files.text(cpu_path(core.first(), "cpu_capacity"))).value_or(0);
  };
  // Most nodes have one kind of core. If the first and last cores have equal capacity, the
  // capacities of the others are not read.
  if (!slow.empty() || cores.empty() || capacity(cores.front()) == capacity(cores.back()))
    return slow;
  std::vector<int> capacities(cores.size());
  std::ranges::transform(cores, capacities.begin(), capacity);
  const int largest = std::ranges::max(capacities);
  for (std::size_t core = 0; core < cores.size(); ++core) {
    if (is_slow_core(capacities[core], largest)) slow |= cores[core];
  }
  return slow;
}

void add_nics(const Files& files, const std::string& folder, NicKind kind, std::vector<Nic>& nics) {
  for (const std::string& name : files.list(folder)) {
    const std::string device = fmt::format("{}/{}", folder, name);
    const std::string pci = pci_of_class_device(files, device);
    if (pci.empty()) continue;
    std::string state =
        files.text(device + (kind == NicKind::rdma ? "/ports/1/state" : "/operstate"));
    if (kind == NicKind::rdma && !state.starts_with('4') &&
        files.text(device + "/ports/2/state").starts_with('4'))
      state = "4";
    // A Slingshot NIC is up or down according to the state of its Ethernet interface.
    for (const std::string& port : kind == NicKind::slingshot ? files.list(pci_folder(pci) + "/net")
                                                              : std::vector<std::string>{})
      state = files.text(fmt::format("{}/net/{}/operstate", pci_folder(pci), port));
    const bool up =
        kind == NicKind::rdma ? state.empty() || state.starts_with('4') : state != "down";
    nics.push_back({name, kind, up, files.cpus(pci_folder(pci) + "/local_cpulist"),
                    bridges_of(files, pci), pci});
  }
}

}  // namespace

void read_numa_nodes(const Files& files, Machine& machine) {
  machine.cpus = files.cpus("/sys/devices/system/cpu/online");
  machine.numa_nodes.clear();
  for (const int id : files.numbered("/sys/devices/system/node", "node")) {
    CpuSet cpus = files.cpus(fmt::format("/sys/devices/system/node/node{}/cpulist", id));
    if (!cpus.empty()) machine.numa_nodes.push_back({id, std::move(cpus)});
  }
}

NumaMemory read_numa_memory(const Files& files, const std::vector<int>& near) {
  const std::string folder = "/sys/devices/system/node";
  NumaMemory memory{files.cpus(folder + "/has_memory"), {}};
  constexpr std::string_view key = "Mems_allowed_list:";
  const std::string status = files.text("/proc/self/status");
  for (const auto line : split(status, '\n')) {
    if (line.starts_with(key))
      memory.allowed = parse_cpu_list(trim(line.substr(key.size()))).value_or(CpuSet{});
  }
  for (const int from : near) {
    if (memory.is_usable(from)) continue;
    // The file has one distance for each online node, and the nodes' ids may have gaps.
    const auto online = files.cpus(folder + "/online").to_vector();
    const std::string row = files.text(fmt::format("{}/node{}/distance", folder, from));
    const auto distances = split(row, ' ');
    for (std::size_t at = 0; at < std::min(online.size(), distances.size()); ++at) {
      if (const auto distance = parse_number(distances[at]))
        memory.distances[{from, online[at]}] = *distance;
    }
  }
  return memory;
}

std::optional<std::uint64_t> read_system_memory(const Files& files, std::string_view key) {
  const std::string table = files.text("/proc/meminfo");
  for (const auto line : split(table, '\n')) {
    const auto cells = split(line, ':');
    if (cells.size() != 2 || cells[0] != key) continue;
    const std::string_view amount = trim(cells[1]);
    if (const auto kib = parse_number<std::uint64_t>(amount.substr(0, amount.find(' '))))
      return *kib * 1024;
  }
  return std::nullopt;
}

void read_cores(const Files& files, const CpuSet& cpus, Machine& machine) {
  const CpuSet wanted = cpus & machine.cpus;

  machine.cores = read_sets(wanted, machine.cpus, [&](int cpu) {
    CpuSet threads = files.cpus(cpu_path(cpu, "topology/thread_siblings_list"));
    threads.insert(cpu);
    return threads;
  });
  machine.slow_cpus = read_slow_cpus(files, machine.cores);
  machine.packages = read_sets(wanted, machine.cpus, [&](int cpu) {
    return files.cpus(cpu_path(cpu, "topology/core_siblings_list"));
  });
  if (wanted.empty()) return;
  const std::string caches = cpu_path(wanted.first(), "cache");
  const auto indices = files.numbered(caches, "index");
  const auto l3 = std::find_if(indices.rbegin(), indices.rend(), [&](int index) {
    return files.text(fmt::format("{}/index{}/level", caches, index)) == "3";
  });
  if (l3 == indices.rend()) return;
  machine.l3_caches = read_sets(wanted, machine.cpus, [&](int cpu) {
    return files.cpus(cpu_path(cpu, fmt::format("cache/index{}/shared_cpu_list", *l3)));
  });
}

std::vector<Nic> read_nics(const Files& files) {
  std::vector<Nic> nics;
  add_nics(files, "/sys/class/cxi", NicKind::slingshot, nics);
  add_nics(files, "/sys/class/infiniband", NicKind::rdma, nics);
  if (nics.empty()) add_nics(files, "/sys/class/net", NicKind::ethernet, nics);
  return nics;
}

std::string bridges_of(const Files& files, const std::string& pci) {
  const std::string target = files.link_target(pci_folder(pci));
  const auto start = target.find("/pci");
  const auto end = target.rfind('/');
  return start < end ? target.substr(start + 1, end - start - 1) : "";
}

std::string pci_of_class_device(const Files& files, const std::string& folder) {
  const std::string path = real_path(files.root() + folder + "/device");
  const auto steps = split(path, '/');
  // The sysfs folder of a virtio device is one level below that of its PCI function.
  for (std::size_t up = 1; up <= std::min<std::size_t>(2, steps.size()); ++up) {
    const auto step = steps[steps.size() - up];
    if (!step.starts_with("virtio")) return normal_pci_address(step);
  }
  return {};
}

unsigned read_hex(const Files& files, const std::string& path) {
  return parse_number<unsigned>(files.text(path), 16).value_or(0);
}

void read_locality(const Files& files, const Machine& machine, Device& gpu) {
  if (gpu.pci.empty()) return;
  const std::string folder = pci_folder(gpu.pci);
  gpu.bridges = bridges_of(files, gpu.pci);
  const CpuSet listed = files.cpus(folder + "/local_cpulist");
  gpu.near_cpus = listed & machine.cpus;
  if (!listed.empty()) return;
  const auto id = parse_number(files.text(folder + "/numa_node")).value_or(-1);
  const auto node = std::ranges::find(machine.numa_nodes, id, &NumaNode::id);
  if (node != machine.numa_nodes.end()) {
    gpu.near_cpus = node->cpus;
  } else if (id < 0 || !files.exists(folder + "/local_cpulist")) {
    // The GPU's place is unknown. Otherwise the list is empty because its node's CPUs are offline.
    gpu.near_cpus = machine.cpus;
  }
}

bool is_off_the_bus(const Files& files, const std::string& pci) {
  // The registers of a GPU that has fallen off the bus read as all ones, which is a link width of
  // 63. A suspended GPU reads the same and must not be woken, so that state is checked first.
  return files.text(pci_folder(pci) + "/power/runtime_status") != "suspended" &&
         files.text(pci_folder(pci) + "/current_link_width") == "63";
}

std::string driver_of(const Files& files, const std::string& pci) {
  const std::string target = files.link_target(pci_folder(pci) + "/driver");
  return std::string(file_name_of(target));
}

}  // namespace gpuseat
