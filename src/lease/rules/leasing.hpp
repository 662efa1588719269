// These functions decide which GPUs a lease may take, and which of those are the best choice.
#pragma once

#include "launcher/peers.hpp"

namespace gpuseat {

/// Returns whether `gpu` works, shows no fault, and has a compute mode that allows processes.
bool is_healthy(const Device& gpu);

/// Returns the caller's GPUs that could satisfy the lease in `settings`, whether they are busy now
/// or not. Throws if there are fewer than the lease requests.
std::vector<Device> leasable_gpus(const Scan& scan, const Settings& settings);

/// Returns whether a job that needs `memory_bytes` of a GPU fits beside the GPU's current users. If
/// `memory_bytes` is unset, the job needs the whole GPU.
bool has_room(const GpuUse& use, std::optional<std::uint64_t> memory_bytes);

/// Chooses `count` GPUs from `free`, all of which must have room for the job. It prefers GPUs that
/// are well connected to each other, and that leave the remaining GPUs well connected too.
std::vector<Device> choose_for_lease(const Machine& machine, std::vector<GpuUse> free,
                                     std::size_t count);

/// Describes a lease as a job with one rank on the `leased` GPUs, as input for the placement. Each
/// GPU of the node always gets the same cores of `pool`, so that leases on different GPUs get
/// different cores without communicating.
Peers peers_of_lease(const Scan& scan, const std::vector<Device>& leased, const CpuSet& pool,
                     const Settings& settings);

}  // namespace gpuseat
