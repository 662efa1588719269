// Who uses each GPU: its leases, and the processes that its driver lists.
#pragma once

#include "discovery/request.hpp"
#include "model/lease.hpp"
#include "vendor/backend.hpp"

namespace gpuseat {

/// What the driver says of these GPUs, all of one vendor, less display servers and MPS's own.
GpuUsers query_users(const Files& files, const Helpers& helpers, const std::vector<Device>& gpus);

/// Counts each process for the lease that it descends from, or else as a user of its own.
void add_processes(GpuUse& use, const GpuUsers& users);

/// Only the leases.
std::vector<GpuUse> read_leases(const std::string& registry, const std::vector<Device>& gpus);

struct NodeUsage {
  std::vector<GpuUse> gpus;
  Findings findings;
};

/// Of the survey's GPUs, hidden ones too.
NodeUsage read_usage(const Scan& scan, const Request& request);

/// For a vendor whose processes can't be listed.
Finding processes_not_listed(Vendor vendor);

}  // namespace gpuseat
