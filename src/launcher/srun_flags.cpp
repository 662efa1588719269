#include "launcher/srun_flags.hpp"

#include <algorithm>

#include "base/cpu_text.hpp"

namespace gpuseat {

std::string srun_flags(const Scan& scan, const Plan& plan, Bind bind) {
  const auto& gpus = scan.view().gpus;
  const auto gpu_mask = [&](const Seat& seat) {
    CpuSet numbers;
    for (const Gpu& gpu : seat.gpus) {
      const auto row = std::ranges::find(gpus, gpu.id, &Device::id);
      if (row != gpus.end() && !row->mig) numbers.insert(static_cast<int>(row - gpus.begin()));
    }
    if (numbers.empty()) {
      throw usage_error(fmt::format("srun can't bind rank {} to {}.", seat.local_rank,
                                    seat.gpus.empty() ? "no GPU" : "a partition of a GPU"),
                        "Start the program through gpuseat run, with the flags of this plan.");
    }
    return mask_text(numbers);
  };
  // Slurm limits --cpu-bind masks to the job step's CPUs, so --cpus-per-task must request all the
  // CPUs that the plan divides.
  const int cores = std::max(1, count_cores(scan.machine, plan.pool));
  const int cpus_per_task =
      std::max(1, cores / static_cast<int>(plan.seats.size()) * (plan.pool.size() / cores));
  std::string flags = fmt::format(
      "--exclusive --ntasks-per-node={} --cpus-per-task={} --gpus-per-node={} "
      "--gpu-bind=mask_gpu:{}",
      plan.seats.size(), cpus_per_task, gpus.size(), join(plan.seats, ",", gpu_mask));
  if (bind != Bind::none)
    flags += " --cpu-bind=mask_cpu:" +
             join(plan.seats, ",", [](const Seat& seat) { return mask_text(seat.cpus); });
  if (bind == Bind::cpu_and_memory) flags += " --mem-bind=prefer,local";
  if (bind == Bind::cpu_and_strict_memory) flags += " --mem-bind=local";
  return flags;
}

}  // namespace gpuseat
