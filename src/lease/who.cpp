#include "lease/who.hpp"

#include <algorithm>

#include "discovery/rules/visibility.hpp"
#include "discovery/scan_node.hpp"
#include "lease/registry.hpp"
#include "lease/usage.hpp"
#include "os/process.hpp"
#include "record/rules/secrets.hpp"

namespace gpuseat {
namespace {

/// Sets `job.command` to the job's command line, without the program's folder and without secrets.
void add_command(LeaseInfo& job) {
  constexpr std::size_t most_bytes = 1024;
  auto words = job.pid ? read_arguments(*job.pid) : std::vector<std::string>();
  while (!words.empty() && words.back().empty()) words.pop_back();
  if (words.empty()) return;
  // A job that waits or is observed still has gpuseat's own words before its program.
  if (const auto program = std::ranges::find(words, job.program, file_name_of);
      file_name_of(words.front()) == "gpuseat" && program != words.end() &&
      program > words.begin() + 1)
    words.erase(words.begin(), program);
  if (!contains(words.front(), " ")) words.front() = file_name_of(words.front());
  job.command = without_secrets(join(words, " ").substr(0, most_bytes));
}

/// Returns the GPUs that are leased to process `pid` or to one of its ancestors.
std::vector<Gpu> gpus_leased_by(int pid, const std::vector<GpuUse>& uses) {
  const auto lineage = read_lineage(pid);
  std::vector<Gpu> gpus;
  for (const GpuUse& use : uses) {
    if (std::ranges::any_of(use.users, [&](const GpuUser& user) {
          return user.leased && std::ranges::count(lineage, user.info.pid) > 0;
        }))
      gpus.push_back(use.gpu);
  }
  return gpus;
}

}  // namespace

WhoReader::WhoReader(Request request) : request_(std::move(request)) {
  request_.helpers.environment = without_masks(request_.environment());
  scan_ = scan_node(request_, Purpose::record);
  add_health(scan_, request_, HealthDetail::faults);
}

WhoReport WhoReader::read() {
  request_.helpers = request_.helpers.restarted();
  auto [gpus, findings] = read_usage(scan_, request_);
  WhoReport report{std::move(gpus), read_queue(machine_socket_prefix(request_.files)),
                   std::move(findings), time_now()};
  for (LeaseInfo& job : report.queue) add_command(job);
  for (GpuUse& use : report.gpus) {
    for (GpuUser& user : use.users) {
      add_command(user.info);
      if (!user.leased && user.info.pid)
        user.leased_elsewhere = gpus_leased_by(*user.info.pid, report.gpus);
    }
  }
  return report;
}

}  // namespace gpuseat
