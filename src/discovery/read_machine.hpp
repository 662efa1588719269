// These functions fill in a Machine, the description of a node's hardware, in stages. Nothing is
// cached, because a cache would go stale when a GPU is repartitioned.
#pragma once

#include "discovery/request.hpp"

namespace gpuseat {

/// Returns a Machine that lists this node's GPUs and their drivers, read only from the kernel's
/// files.
Machine read_gpus(const Request& request);
/// Returns the vendors whose management library (such as NVML) has yet to be queried. If `details`
/// is true, that is every vendor with a loaded driver. Otherwise it is only the vendors whose GPUs
/// cannot be counted or identified without that library.
std::vector<Vendor> vendors_to_query(const Machine& machine, bool details);
/// Queries the management library (such as NVML) of each vendor in `wanted`, and adds the serial
/// numbers, MIG slices and compute modes to `machine`.
void query_management_libraries(Machine& machine, const Request& request,
                                const std::vector<Vendor>& wanted);
/// Adds the direct links (such as NVLink) between one vendor's GPUs to `machine`, and changes
/// nothing else. Does nothing if the links were already queried, or if `machine` came from a file.
void add_links(Machine& machine, const Request& request, Vendor vendor);
/// Adds the node's cores and NUMA nodes to `machine`, and records which CPUs are near each GPU.
void read_cpus_and_locality(Machine& machine, const Files& files);
/// Adds facts to `machine` that can explain a missing GPU: the GPUs on the PCI bus that have no
/// driver, the state of the kernel modules, and the container or scheduler in use.
void add_evidence(Machine& machine, const Request& request);
/// Reads the machine file that the --machine setting names. Throws if it is unreadable or invalid.
Machine read_machine_file(const Request& request);
/// Returns the machine file that --machine names, converted to the XML of `gpuseat snapshot`.
std::string snapshot_machine_file(const Request& request);

}  // namespace gpuseat
