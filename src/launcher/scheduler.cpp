// This file chooses between Flux and Slurm. Flux comes first, because it often runs inside a Slurm
// job, and the GPUs of its own jobs are then the ones that count.
#include "launcher/scheduler.hpp"

#include "launcher/flux.hpp"
#include "launcher/slurm.hpp"

namespace gpuseat {

SchedulerJob scheduler_job(const Environment& environment) {
  return flux::in_job(environment) ? flux::scheduler_job(environment)
                                   : slurm::scheduler_job(environment);
}

Findings check_grant(const Scan& scan, const std::vector<Device>& gpus) {
  return flux::in_job(scan.environment) ? flux::check_grant(scan, gpus)
                                        : slurm::check_grant(scan.environment, gpus);
}

}  // namespace gpuseat
