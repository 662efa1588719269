// This file chooses the GPUs that `gpuseat check` tests, and reports faults of the whole node.
#include <algorithm>

#include "discovery/read_machine.hpp"
#include "discovery/rules/diagnosis.hpp"
#include "launcher/scheduler.hpp"
#include "measure/check.hpp"

namespace gpuseat {

std::vector<Device> choose_gpus_to_check(const Scan& scan, const std::vector<Device>& more,
                                         Record& record) {
  std::vector<Device> gpus;
  for (const Device& gpu : scan.view().gpus) {
    const bool own = std::ranges::count(record.gpus, gpu.id, &Gpu::id) > 0;
    if (own || (!gpu.integrated && std::ranges::count(more, gpu.id, &Device::id) > 0))
      gpus.push_back(gpu);
  }
  record.gpus.assign(gpus.begin(), gpus.end());
  return gpus;
}

void review_node(Scan scan, const Request& request, Record& record) {
  bool lost = false;
  for (Finding& finding : record.findings) {
    // A lost or unusable GPU is only a warning when a job starts, since the job can run without it.
    // For a check it is an error.
    if (!is_one_of(finding.code, {"gpu-lost"_code, "gpu-not-started"_code, "wrong-module"_code,
                                  "gpu-unresponsive"_code}))
      continue;
    finding.severity = Severity::error;
    lost = true;
  }
  const std::vector<Device>& gpus = scan.view().gpus;
  const auto present = static_cast<std::size_t>(std::ranges::count_if(
      gpus, [](const Device& gpu) { return gpu.file.access != Access::missing; }));
  const auto allocated = scheduler_job(scan.environment).gpus_on_node;
  // The GPU count is compared only if this is the node's only rank, because one of several ranks
  // may be in a container that shows only its own GPUs.
  if (record.local_size == 1 && !lost && present < allocated) {
    record.findings.push_back(
        {"gpu-missing"_code, Severity::error,
         fmt::format("{} gave this job {} on this node, but only {} can be found.",
                     scheduler_job(scan.environment).advice.title, counted(allocated, "GPU"),
                     present),
         "Drain the node, and run gpuseat doctor there."});
  } else if (record.local_size == 1 && allocated == 0 && present < gpus.size()) {
    record.findings.push_back(
        {"not-checked"_code, Severity::note,
         fmt::format("{} of the node's {} had no device file and went untested.",
                     gpus.size() - present, counted(gpus.size(), "GPU")),
         "Unless this check ran in a container, run gpuseat doctor."});
  }
  if (present < 2 || record.local_rank.value_or(0) != 0) return;
  add_links(scan.machine, request.with(request.helpers.restarted()), scan.vendor);
  add_findings(record, links_down(scan));
}

}  // namespace gpuseat
