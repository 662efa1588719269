// The stages that fill in a Machine. Nothing is cached: a cache would go stale when partitions
// change.
#pragma once

#include "discovery/request.hpp"

namespace gpuseat {

/// The GPUs and their drivers, from the kernel's files alone.
Machine read_gpus(const Request& request);
/// The vendors whose management library must be asked: each that has a driver if `details` are
/// wanted, and else those whose GPUs can't be counted or named without it.
std::vector<Vendor> vendors_to_query(const Machine& machine, bool details);
/// Adds serials, MIG slices and compute modes.
void query_management_libraries(Machine& machine, const Request& request,
                                const std::vector<Vendor>& wanted);
/// Adds the direct links between one vendor's GPUs, unless they are there. It changes nothing else.
void add_links(Machine& machine, const Request& request, Vendor vendor);
/// Adds cores and NUMA nodes, and what is near each GPU.
void read_cpus_and_locality(Machine& machine, const Files& files);
/// Adds what explains a missing GPU: those that have no driver, and the container or scheduler.
void add_evidence(Machine& machine, const Request& request);
/// Throws if the file is not a usable machine.
Machine read_machine_file(const Request& request);
std::string snapshot_machine_file(const Request& request);

}  // namespace gpuseat
