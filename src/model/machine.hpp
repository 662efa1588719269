// A node's hardware, as read from the kernel or from a machine file. No mask has been applied.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <gpuseat/cpu_set.hpp>
#include <gpuseat/finding.hpp>
#include <gpuseat/gpu.hpp>
#include <gpuseat/wiring.hpp>

#include "model/catalogue.hpp"
#include "model/evidence.hpp"
#include "model/health.hpp"
#include "model/names.hpp"

namespace gpuseat {

enum class Access { ok, missing, denied, cgroup };
enum class Health { ok, no_driver, excluded, unreadable, unresponsive, lost, unstarted };
enum class ComputeMode { unknown, shared, exclusive, prohibited };
enum class Hierarchy { composite, flat, combined };
/// How the vendor's management library (NVML, Sysman) responded.
enum class Management { unasked, ok, absent, mismatch, failed, hung };
enum class NicKind { ethernet, rdma, slingshot };

constexpr auto spellings(Access /*tag*/) { return std::array{"ok", "missing", "denied", "cgroup"}; }
constexpr auto spellings(Health /*tag*/) {
  return std::array{"ok",           "no_driver", "excluded", "unreadable",
                    "unresponsive", "lost",      "unstarted"};
}
constexpr auto spellings(ComputeMode /*tag*/) {
  return std::array{"unknown", "shared", "exclusive", "prohibited"};
}
constexpr auto spellings(Hierarchy /*tag*/) { return std::array{"COMPOSITE", "FLAT", "COMBINED"}; }
constexpr auto spellings(LinkKind /*tag*/) { return std::array{"nvlink", "xgmi", "xe_link"}; }
constexpr auto spellings(NicKind /*tag*/) { return std::array{"ethernet", "rdma", "slingshot"}; }

struct DeviceFile {
  std::string path;
  Access access = Access::ok;
  // Known only where access is denied.
  std::string group{};
  int mode = 0;
};

/// A MIG slice or a tile.
struct Part {
  int index = 0;
  std::string key{};  ///< names it within the card, whatever a cgroup hides
  std::string uuid{};
  std::string name{};
  std::optional<std::uint64_t> memory_bytes{};
  int gpu_instance = 0;  ///< MIG only
};

/// A Gpu with what the rules need and applications don't.
struct Device : Gpu {
  DeviceFile file;
  Health health = Health::ok;
  ComputeMode compute_mode = ComputeMode::unknown;
  int driver_order = 0;           ///< rises in the order of the indices that gpuseat writes
  std::optional<int> speed_rank;  ///< place under CUDA's FASTEST_FIRST, where it was asked
  std::optional<int> minor;
  unsigned model_id = 0;  ///< the PCI device id
  bool integrated = false;
  bool mig = false;
  std::vector<Part> parts;
  std::string bridges;  ///< from the host bridge down, joined by '/'
  std::optional<double> link_gigatransfers;
  bool chip_to_chip = false;    ///< it reaches the host over NVLink-C2C, and not over PCIe
  std::optional<int> links_up;  ///< how many of its direct links work, where its driver tells
  std::string other_driver;     ///< what holds it, where the vendor's driver does not
  std::string architecture;     ///< "sm_90" or "gfx90a"
  bool behind_iommu = false;    ///< one that translates its addresses
  std::optional<HealthReadings> readings;
  std::string mask_name;  ///< what names it in a mask; a View fills this in
};

struct Nic {
  std::string name;
  NicKind kind = NicKind::ethernet;
  bool up = true;
  CpuSet near_cpus{};
  std::string bridges{};
  std::string pci{};
};

struct NumaNode {
  int id = 0;
  CpuSet cpus;
};

/// One vendor's kernel driver.
struct Driver {
  bool loaded = false;
  std::string version;
  std::vector<DeviceFile> control_files;
  bool mps = false;       ///< an MPS daemon seems to serve this process
  bool nvswitch = false;  ///< the GPUs need Fabric Manager
  /// The kernel's files leave GPUs out (WSL, some containers), so the vendor's library must list
  /// them.
  bool unlisted = false;
  Hierarchy hierarchy = Hierarchy::composite;  ///< Level Zero's default here
  Management management = Management::unasked;
  /// Only the management library can name the GPUs or their slices here, and it has not.
  bool undescribed = false;
  bool links_asked = false;
  bool links_known = false;
  bool links_late = false;         ///< they were asked for, and not all told in time
  std::string management_library;  ///< its file, with links followed
  bool system_on_chip = false;     ///< a Jetson, whose GPU the management library can't name
  DriverEvidence evidence;
};

struct Machine {
  std::string host;
  std::string file;  ///< empty for this node, read live
  CpuSet cpus;
  std::vector<CpuSet> cores;
  CpuSet slow_cpus;  ///< those of the efficiency cores, where there are two kinds
  std::vector<CpuSet> l3_caches;
  std::vector<CpuSet> packages;
  std::vector<NumaNode> numa_nodes;  ///< those with CPUs, so never a GPU's own memory
  std::vector<Device> gpus;
  std::vector<Nic> nics;
  /// Each pair once. One that leads to a switch has no `to`. An end may be a tile.
  std::vector<Link> links;
  PerVendor<Driver> drivers;
  SystemInfo system_info;

  [[nodiscard]] bool live() const { return file.empty(); }
  Driver& driver(Vendor vendor) { return drivers.at(index_of(vendor)); }
  [[nodiscard]] const Driver& driver(Vendor vendor) const { return drivers.at(index_of(vendor)); }
};

/// Whether a core of this capacity is of a slower kind. Cores of one kind differ by a few percent.
inline bool is_slow_core(int capacity, int largest) { return capacity * 10 < largest * 8; }

/// One vendor's devices, in driver order.
std::vector<Device> devices_of(const Machine& machine, Vendor vendor);
/// A slice or tile as a GPU of its own, with its card's serial and place.
Device part_of(const Device& card, const Part& part);
/// The id of a GPU that has a PCI address to itself.
std::string device_id(Vendor vendor, const std::string& pci);
std::vector<Part> plain_tiles(int count);
/// How many cores have a thread among the CPUs.
int count_cores(const Machine& machine, const CpuSet& cpus);
/// The CPUs of all the cores or packages that have one of `cpus`.
CpuSet expand_to_whole(const std::vector<CpuSet>& parts, const CpuSet& cpus);
/// Whether all these NUMA nodes have CPUs, unlike HBM and a GPU's memory.
bool is_cpu_memory(const Machine& machine, const CpuSet& nodes);
std::vector<int> numa_nodes_of(const Machine& machine, const CpuSet& cpus);
/// Numbers one vendor's reachable GPUs as its smi tool does: from 0, in PCI order.
void number_as_smi(std::vector<Device>& gpus);
/// "GPU 0000:c1:00.0", with the partition if there is one.
std::string describe(const Gpu& gpu);

/// "GPU 0000:c1:00.0 (serial 123)".
std::string card_name(const Gpu& gpu);
/// The smi index, as "1.0" for a slice or a tile of card 1; "-" if there is none.
std::string smi_label(const Gpu& gpu);

/// The PCI address, with the partition if there is one.
std::string place_text(const Gpu& gpu);

}  // namespace gpuseat
