#include "node/live.hpp"

#include <algorithm>

#include "audit/contexts.hpp"
#include "diagnosis/diagnosis.hpp"
#include "host/process.hpp"
#include "model/names.hpp"
#include "node/recording.hpp"
#include "node/requests.hpp"
#include "vendor/backend.hpp"
#include "visibility/visibility.hpp"

namespace gpuseat {
namespace {

/// `node` as another process sees it, as far as its variables and its container tell.
Survey as_seen_by(Survey node, int pid, const Environment& environment, const Files& files) {
  const std::string root = fmt::format("/proc/{}/root", pid);
  const bool look_inside = files.root().empty() && files.exists(root + "/dev");
  for (Device& gpu : node.machine.gpus) {
    if (look_inside && gpu.file.access == Access::ok && !files.exists(root + gpu.file.path))
      gpu.file.access = Access::missing;
  }
  node.environment = environment;
  node.view(node.vendor) = predict(node.machine, environment, node.vendor);
  return node;
}

Record observe_other(const Survey& node, int pid, const Files& files,
                     std::vector<std::string>& unseen) {
  const auto process = read_process(pid);
  const auto environment = read_environment(pid);
  if (!environment)
    unseen.push_back(fmt::format("process {}: {}", pid,
                                 process
                                     ? "its variables, so its job and rank"
                                     : "anything; it is in another PID namespace, or has ended"));
  const Survey survey = as_seen_by(node, pid, environment.value_or(Environment{}), files);
  Identity other;
  try {
    other = identify(survey.environment, pid, {});
  } catch (const Error& error) {
    unseen.push_back(fmt::format("process {}: its rank. {}", pid, error.finding().message));
    SeatOptions alone;
    alone.launcher = "none";
    other = identify({}, pid, alone);
  }
  other.process.ancestors = read_ancestors(pid);
  Record record = make_record(survey, other, {});
  record.findings.clear();
  record.program = process ? process->name : "";
  if (!environment) {
    record.rank = record.size = record.local_rank = record.local_size = std::nullopt;
    record.visible = record.granted = {};
  }
  return record;
}

void observe_vendor(const Survey& node, const Caller& caller, const Options& options,
                    LiveRecords& live, std::vector<std::string>& unseen) {
  const auto list_users = backend_of(node.vendor).list_users;
  if (list_users == nullptr)
    return unseen.push_back(
        fmt::format("the processes on {} GPUs, which gpuseat can't list", title_of(node.vendor)));
  const GpuUsers users = list_users(caller.files(), helpers_for(caller, options), node.view());
  for (const std::string& gpu : users.unseen) unseen.push_back("the processes on " + gpu);

  std::map<int, std::vector<HeldGpu>> held;
  for (const auto& context : users.contexts) {
    held[context.pid].push_back(
        {*std::ranges::find(node.view().gpus, context.gpu_id, &Device::id), context.memory_bytes});
  }
  std::vector<Holder> holders;
  holders.reserve(held.size());
  for (const auto& [pid, gpus] : held)
    holders.push_back({observe_other(node, pid, caller.files(), unseen), gpus});
  for (Record& record : settle_contexts(std::move(holders)))
    live.records.push_back(std::move(record));
}

}  // namespace

LiveRecords observe_live(const Caller& caller, const Options& options) {
  // The auditor's own masks hide nothing from it.
  Survey node =
      take_survey({without_masks(caller.environment), caller.helper}, options, Scope::everything());
  LiveRecords live;
  if (node.view().gpus.empty()) live.findings.push_back(first_cause(node));
  std::vector<std::string> unseen;
  for (const Vendor vendor : vendors) {
    node.vendor = vendor;
    if (!std::ranges::all_of(node.view().gpus, &Device::integrated))
      observe_vendor(node, caller, options, live, unseen);
  }
  if (!unseen.empty()) {
    live.findings.push_back(
        {"not-seen", Severity::warning,
         "The verdict is incomplete, because some things could not be seen.",
         "Run the audit as the job's user or as root, outside any container and device cgroup.",
         join(unseen, "\n")});
  }
  return live;
}

}  // namespace gpuseat
