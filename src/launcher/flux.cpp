#include "launcher/flux.hpp"

#include <algorithm>

#include "base/cpu_text.hpp"
#include "base/limits.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat::flux {
namespace {

/// The entry that starts with `failure_key` comes last, because its text has spaces.
constexpr std::string_view failure_key = " failure=";

constexpr SchedulerAdvice flux_advice{
    .title = "Flux",
    .start_command = "flux run",
    .gpu_option = "-g",
    .no_gpu_mask = "-1",
    .no_gpu_mask_fix =
        "Flux sets the mask to -1 in a job that has no GPU. Give -g1 to flux run, and to flux "
        "batch "
        "or flux alloc if one made this job.",
    .find_gpu_node_fix =
        "Find a queue with GPUs (flux resource list), then submit with: --queue=NAME -g1"};

/// Returns whether a mask has the value with which Flux's gpubind.c hides every GPU.
bool hides_all_gpus(const Environment& environment) {
  return std::ranges::any_of(mask_variables(), [&](const char* name) {
    return environment.get(name) == flux_advice.no_gpu_mask;
  });
}

std::optional<NodeShare> known_share(const Environment& environment) {
  auto share = node_share(environment);
  return share && share->failure.empty() ? share : std::nullopt;
}

/// Returns whether the rank's mask selects a GPU that the job's own mask would not. Flux's ids
/// can't be matched to GPUs if some GPUs can't be opened, because the runtime then renumbers the
/// others.
bool sees_other_gpus(const Scan& scan, const NodeShare& share) {
  const View& view = scan.view();
  if (view.masks.empty() || std::ranges::any_of(view.gpus, [](const Device& gpu) {
        return gpu.file.access != Access::ok || gpu.partition;
      }))
    return false;
  const auto own = gpus_with_ids(scan, share.gpus);
  return std::ranges::any_of(view.grant,
                             [&](std::size_t row) { return std::ranges::count(own, row) == 0; });
}

}  // namespace

std::vector<std::size_t> gpus_with_ids(const Scan& scan, const CpuSet& ids) {
  const VendorTraits& traits = traits_of(scan.vendor);
  Environment environment = scan.environment;
  for (const MaskReading& mask : scan.view().masks) environment.set(mask.variable, std::nullopt);
  environment.set(traits.masks.front(), join(ids.to_vector(), ","));
  return traits.predict(scan.machine, environment).grant;
}

bool in_task(const Environment& environment) {
  return environment.has("FLUX_JOB_ID") && environment.has("FLUX_TASK_LOCAL_ID");
}

bool in_job(const Environment& environment) {
  return in_task(environment) || environment.has("FLUX_ENCLOSING_ID");
}

std::string job_folder(const Environment& environment) {
  return std::string(environment.get("FLUX_JOB_TMPDIR"));
}

std::string share_text(const NodeShare& share, const Environment& environment) {
  const std::string job = fmt::format("id={}", environment.get("FLUX_JOB_ID"));
  if (!share.failure.empty()) return fmt::format("{}{}{}", job, failure_key, share.failure);
  return fmt::format(
      "{} tasks={} cores={} gpus={} cores-per-task={} exclusive={:d} cpu-affinity={} "
      "gpu-affinity={}",
      job, share.tasks, share.cores, share.gpus.to_string(), share.cores_per_task, share.exclusive,
      share.cpu_affinity, share.gpu_affinity);
}

std::optional<NodeShare> node_share(const Environment& environment) {
  const std::string_view text = environment.get(job_variable);
  Environment entries;
  for (const auto entry : split(text, ' ')) entries.add_entry(entry);
  if (!in_task(environment) || entries.get("id") != environment.get("FLUX_JOB_ID"))
    return std::nullopt;
  if (const auto at = text.find(failure_key); at != std::string_view::npos) {
    const std::string_view why = text.substr(at + failure_key.size());
    return why.empty() ? std::nullopt : std::optional(NodeShare{.failure = std::string(why)});
  }
  const int tasks = parse_number(entries.get("tasks")).value_or(0);
  const int cores = parse_number(entries.get("cores")).value_or(0);
  const auto gpus = parse_cpu_list(entries.get("gpus"));
  if (tasks < 1 || tasks > limits::local_ranks || cores < 1 || !gpus) return std::nullopt;
  return NodeShare{.tasks = tasks,
                   .cores = cores,
                   .gpus = *gpus,
                   .cores_per_task = parse_number(entries.get("cores-per-task")).value_or(1),
                   .cpu_affinity = std::string(entries.get("cpu-affinity")),
                   .gpu_affinity = std::string(entries.get("gpu-affinity")),
                   .exclusive = entries.get("exclusive") == "1"};
}

std::optional<int> local_size(const Environment& environment) {
  if (const auto share = known_share(environment)) return share->tasks;
  // Flux's own variables suffice for a single node, and for as many tasks as nodes, because Flux
  // leaves no node without a task.
  const auto nodes = parse_number(environment.get("FLUX_JOB_NNODES"));
  const auto tasks = parse_number(environment.get("FLUX_JOB_SIZE"));
  if (nodes == 1) return tasks;
  return nodes && nodes == tasks ? std::optional(1) : std::nullopt;
}

std::vector<std::size_t> granted_numbers(const Environment& environment, std::size_t node_gpus) {
  const CpuSet gpus = known_share(environment).value_or(NodeShare{}).gpus;
  std::vector<std::size_t> numbers;
  for (std::size_t number = 0; number < node_gpus; ++number) {
    if (gpus.contains(static_cast<int>(number))) numbers.push_back(number);
  }
  return numbers;
}

Findings check_grant(const Scan& scan, const std::vector<Device>& gpus) {
  const auto share = known_share(scan.environment);
  if (!share) return {};
  if (share->gpus.empty()) {
    return {{"not-granted"_code, Severity::warning,
             "This Flux job requested no GPU, so the GPUs that it sees may belong to another job.",
             "Request a GPU for each task with flux run -g1, or whole nodes with --exclusive."}};
  }
  const auto granted = static_cast<std::size_t>(share->gpus.size());
  if (count_cards(gpus) <= granted && !sees_other_gpus(scan, *share)) return {};
  std::string fix =
      "Do not replace the GPU mask that Flux sets. If mpibind replaced it, give flux run -o "
      "mpibind=off.";
  if (scan.view().masks.empty()) {
    fix = share->gpu_affinity == "off" ? "Give flux run -o gpu-affinity=on."
                                       : "No mask of Flux's hides these GPUs, so ask flux run for "
                                         "whole nodes, with -N and --exclusive.";
  }
  return {{"not-granted"_code, Severity::warning,
           fmt::format("Flux granted only the GPUs with the ids {} on this node, but this rank "
                       "sees others, so it may use another job's GPUs.",
                       share->gpus.to_string()),
           fix}};
}

SchedulerJob scheduler_job(const Environment& environment) {
  const auto share = known_share(environment);
  SchedulerJob job{.exists = true,
                   .on_compute_node = true,
                   .requested_no_gpu = share ? share->gpus.empty() : hides_all_gpus(environment),
                   .advice = flux_advice};
  if (!share) return job;
  job.gpu_numbers = share->gpus.to_vector();
  job.gpus_on_node = job.gpu_numbers.size();
  if (share->gpus.empty()) return job;
  // Flux sets a variable such as CUDA_VISIBLE_DEVICES to -1 only in a job without GPUs. This job
  // has GPUs, so something else must have set that value.
  job.advice.no_gpu_mask_fix = "This job has GPUs. Remove the line that sets the mask to -1.";
  // gpubind.c rounds each task's share of the GPUs down, and then writes an empty mask.
  if (share->gpus.size() < share->tasks) {
    job.advice.empty_mask_fix =
        "With gpu-affinity=per-task, Flux gives no task a GPU if there are more tasks than GPUs. "
        "Give flux run -o gpu-affinity=on, so that gpuseat run can share the GPUs.";
  }
  return job;
}

}  // namespace gpuseat::flux
