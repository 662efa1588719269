// What a check says of the node as a whole.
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
    // A seat goes on without such a card, and so only warns of it.
    if (!is_one_of(finding.code, {"gpu-lost"_code, "gpu-not-started"_code, "wrong-module"_code,
                                  "gpu-unresponsive"_code}))
      continue;
    finding.severity = Severity::error;
    lost = true;
  }
  const std::vector<Device>& gpus = scan.view().gpus;
  const auto present = static_cast<std::size_t>(std::ranges::count_if(
      gpus, [](const Device& gpu) { return gpu.file.access != Access::missing; }));
  const auto promised = scheduler_job(scan.environment).gpus_on_node;
  // One of several ranks may be in a container that has its own GPUs alone.
  if (record.local_size == 1 && !lost && present < promised) {
    record.findings.push_back({"gpu-missing"_code, Severity::error,
                               fmt::format("{} gave this job {} here, but only {} can be found.",
                                           scheduler.title, counted(promised, "GPU"), present),
                               "Drain the node, and run gpuseat doctor there."});
  } else if (record.local_size == 1 && promised == 0 && present < gpus.size()) {
    record.findings.push_back(
        {"not-checked"_code, Severity::note,
         fmt::format("{} of the node's {} had no device file here, and went untested.",
                     gpus.size() - present, counted(gpus.size(), "GPU")),
         "If this is no container, run gpuseat doctor."});
  }
  if (present < 2 || record.local_rank.value_or(0) != 0) return;
  add_links(scan.machine, request.with(request.helpers.restarted()), scan.vendor);
  add_findings(record, links_down(scan));
}

}  // namespace gpuseat
