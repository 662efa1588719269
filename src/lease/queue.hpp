// Waiting for GPUs. A job sleeps on the nearest jobs ahead of it, so a long queue costs nothing,
// and only those at its head look at the GPUs.
#pragma once

#include "discovery/request.hpp"
#include "lease/job_process.hpp"
#include "lease/registry.hpp"

namespace gpuseat {

/// The order's GPUs, with their names held at `claims`; none if the job has left. It is told once
/// that it has to wait.
std::vector<Device> wait_for_gpus(const LeaseRequest& wanted, JobProcess& job,
                                  SocketServer& claims);

}  // namespace gpuseat
