#include "record/rules/record.hpp"

#include <algorithm>

#include "discovery/rules/diagnosis.hpp"
#include "discovery/rules/visibility.hpp"
#include "launcher/outer_seat.hpp"
#include "launcher/scheduler.hpp"

namespace gpuseat {
namespace {

void name_job(Record& record, const Environment& environment, const Identity& self) {
  record.launch = launcher_process_id(self);
  record.job = launch_name(self, record.host);
  for (const char* variable : scheduler.job_variables) {
    if (environment.get(variable).empty()) continue;
    const auto step = self.rank.launcher->step_variable;
    record.step = step.empty() ? record.job : std::string(environment.get(step));
    record.job = environment.get(variable);
    return;
  }
}

/// Returns the GPUs that the whole job has on this node, including those that this rank's own
/// CUDA_VISIBLE_DEVICES or similar variable hides. The list comes from Slurm's variables, or else
/// from the environment of the launcher's process.
std::vector<Gpu> job_grant(const Scan& scan, const Identity& self) {
  const View& view = scan.view();
  std::vector<std::string> ids;
  for (const std::size_t row : view.grant) ids.push_back(view.gpus[row].id);
  const auto& daemon = self.process.daemon;
  if (const auto job_gpus = self.rank.launcher->job_gpus) {
    for (const std::size_t row : job_gpus(scan.environment, view.gpus.size()))
      ids.push_back(view.gpus[row].id);
  } else if (daemon && daemon->environment) {
    const View theirs = predict(scan.machine, *daemon->environment, scan.vendor);
    for (const std::size_t row : theirs.grant) ids.push_back(theirs.gpus[row].id);
  }
  std::vector<Gpu> granted(view.gpus.begin(), view.gpus.end());
  std::erase_if(granted, [&](const Gpu& gpu) { return std::ranges::count(ids, gpu.id) == 0; });
  return granted;
}

}  // namespace

void add_findings(Record& record, const Findings& findings) {
  for (const Finding& finding : findings) {
    if (std::ranges::count(record.findings, finding.message, &Finding::message) == 0)
      record.findings.push_back(finding);
  }
}

Record make_record(const Scan& scan, const Identity& self,
                   const std::vector<std::string>& patterns) {
  const Rank& rank = self.rank;
  const View& view = scan.view();
  Record record;
  record.host = scan.machine.host;
  name_job(record, scan.environment, self);
  record.launcher = rank.launcher->name;
  record.rank = rank.rank;
  record.size = rank.size;
  record.local_rank = rank.local_rank;
  record.local_size = rank.local_size;
  record.pid = self.process.pid;

  for (const std::size_t row : view.visible)
    record.visible.push_back(static_cast<const Gpu&>(view.gpus[row]));
  record.seated = owns_inherited_seat(scan.environment, self);
  const auto seat = outer_seat(scan);
  if (record.seated && !seat.empty()) {
    record.gpus.assign(seat.begin(), seat.end());
  } else if (record.seated || record.visible.size() == 1) {
    record.gpus = record.visible;
  }
  record.granted = job_grant(scan, self);
  for (const Device& gpu : view.gpus) {
    if (gpu.file.access == Access::cgroup || gpu.file.access == Access::missing)
      record.barred.push_back(gpu.id);
  }
  if (view.visible.empty() && !scan.environment.has("GPUSEAT_SEAT_NO_GPU"))
    record.findings.push_back(first_cause(scan));
  append(record.findings, record_warnings(scan));
  record.driver_version = scan.machine.driver(scan.vendor).version;

  record.cpus = self.process.cpus;
  for (const CpuSet& core : scan.machine.cores) {
    if (core.intersects(record.cpus)) record.cores.insert(core.first());
  }
  record.numa = numa_nodes_of(scan.machine, record.cpus);
  record.env = recorded_variables(scan.environment, patterns);
  return record;
}

}  // namespace gpuseat
