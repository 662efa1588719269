// This node's CPUs, PCI devices and NICs. Every rank reads these, so they come straight from sysfs,
// which is far cheaper than loading hwloc. A test checks that hwloc gives the same.
#pragma once

#include <string>
#include <vector>

#include "os/files.hpp"

namespace gpuseat {

/// Fills in the online CPUs and the NUMA nodes.
void read_numa_nodes(const Files& files, Machine& machine);
/// Fills in the cores, L3 caches and packages of `cpus`.
void read_cores(const Files& files, const CpuSet& cpus, Machine& machine);
std::vector<Nic> read_nics(const Files& files);

inline std::string pci_folder(const std::string& pci) { return "/sys/bus/pci/devices/" + pci; }
/// The address of the PCI function behind a class device such as /sys/class/net/eth0, or empty.
std::string pci_of_class_device(const Files& files, const std::string& folder);
/// From the host bridge down, joined by '/'.
std::string bridges_of(const Files& files, const std::string& pci);

unsigned read_hex(const Files& files, const std::string& path);
/// Fills in the near CPUs and the bridges.
void read_locality(const Files& files, const Machine& machine, Device& gpu);

bool is_off_the_bus(const Files& files, const std::string& pci);
/// The kernel driver that holds a PCI function, or empty.
std::string driver_of(const Files& files, const std::string& pci);

}  // namespace gpuseat
