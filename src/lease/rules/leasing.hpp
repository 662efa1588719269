// Which GPUs a lease may take, and which of those it should.
#pragma once

#include "launcher/peers.hpp"
#include "model/lease.hpp"
#include "placement/grouping.hpp"

namespace gpuseat {

bool is_healthy(const Device& gpu);

/// The caller's GPUs that could ever serve. Throws if they are too few.
std::vector<Device> leasable_gpus(const Scan& scan, const Settings& settings);

/// Whether a job that wants this much of the GPU, or all of it, fits beside its users.
bool has_room(const GpuUse& use, std::optional<std::uint64_t> memory_bytes);

/// `count` of the GPUs, which all have room: well linked, and so that the rest stay together.
std::vector<Device> choose_for_lease(const Machine& machine, std::vector<GpuUse> free,
                                     std::size_t count);

/// One rank on the leased GPUs. Each GPU of the node always comes with the same cores of `pool`, so
/// that leases keep apart without talking.
Peers peers_of_lease(const Scan& scan, const std::vector<Device>& leased, const CpuSet& pool,
                     const Settings& settings);

}  // namespace gpuseat
