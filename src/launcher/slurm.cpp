#include "launcher/slurm.hpp"

#include <algorithm>
#include <cstdint>

#include "base/cpu_text.hpp"
#include "launcher/scheduler.hpp"
#include "launcher/slurm_messages.hpp"

namespace gpuseat::slurm {
namespace {

/// Expands a comma-separated Slurm list to `count` entries. An item "a*2" stands for "a,a", and a
/// list that is too short is repeated from its start.
std::vector<std::string_view> per_rank(std::string_view list, int count) {
  const auto wanted = static_cast<std::size_t>(count);
  std::vector<std::string_view> entries;
  for (const auto item : split(list, ',')) {
    const auto star = item.find('*');
    const auto repeats = star == std::string_view::npos
                             ? 1
                             : parse_number<std::size_t>(item.substr(star + 1)).value_or(1);
    entries.insert(entries.end(), std::min(repeats, wanted - entries.size()), item.substr(0, star));
  }
  for (std::size_t i = 0; !entries.empty() && entries.size() < wanted; ++i) {
    entries.push_back(entries[i]);
  }
  return entries;
}

/// Returns the number of tasks on the node with index `node`, from a Slurm list in which "2(x3),1"
/// means 2, 2, 2, 1. Returns nothing if the list is malformed or too short.
std::optional<int> tasks_on_node(std::string_view tasks_per_node, int node) {
  for (const auto item : split(tasks_per_node, ',')) {
    const auto open = item.find("(x");
    std::optional<int> nodes = 1;
    if (open != std::string_view::npos) {
      if (!item.ends_with(')')) return std::nullopt;
      nodes = parse_number(item.substr(open + 2, item.size() - open - 3));
    }
    if (!nodes || *nodes < 1) return std::nullopt;
    if (node < *nodes) return parse_number(item.substr(0, open));
    node -= *nodes;
  }
  return std::nullopt;
}

/// Returns the GPU part of Slurm's TRES binding variable. For example, the result for
/// "gres/gpu:verbose,per_task:1+gres/nic:closest" is "per_task:1".
std::string_view gpu_bind_option(const Environment& environment) {
  const auto all =
      environment.find("SLURMD_TRES_BIND").value_or(environment.get("SLURM_TRES_BIND"));
  for (const auto group : split(all, ';')) {
    for (auto term : split(group, '+')) {
      if (term.starts_with("gres/") || term.starts_with("gres:")) term.remove_prefix(5);
      if (!term.starts_with("gpu:")) continue;
      term.remove_prefix(4);
      return term.starts_with("verbose,") ? term.substr(8) : term;
    }
  }
  return {};
}

constexpr SchedulerAdvice slurm_advice{
    .title = "Slurm",
    .start_command = "srun",
    .gpu_option = "--gres=gpu:",
    .no_gpu_mask = "NoDevFiles",
    .no_gpu_mask_fix =
        "Slurm sets NoDevFiles when it has no GPU to give. Submit with --gres=gpu:1, and ask the "
        "administrator to check File= in gres.conf.",
    .find_gpu_node_fix =
        "Find a partition with GPUs (sinfo -o '%P %G'), then submit with: --partition=NAME "
        "--gres=gpu:1"};

/// Returns the node-wide indices of the job's GPUs, if the variables list them for this node.
std::vector<int> listed_gpus(const Environment& environment) {
  // A step inherits SLURM_JOB_GPUS from its batch script, which runs on the job's first node.
  const bool on_first_node = environment.get("SLURM_NODEID") == "0" &&
                             (!in_step(environment) || environment.get("SLURM_STEP_NUM_NODES") ==
                                                           environment.get("SLURM_JOB_NUM_NODES"));
  const auto listed = environment.find("SLURM_STEP_GPUS")
                          .value_or(on_first_node ? environment.get("SLURM_JOB_GPUS") : "");
  const auto numbers = parse_cpu_list(listed).value_or(CpuSet{}).to_vector();
  return numbers.size() == gpus_on_node(environment) ? numbers : std::vector<int>{};
}

}  // namespace

SchedulerJob scheduler_job(const Environment& environment) {
  return {.exists = environment.has("SLURM_JOB_ID"),
          .on_compute_node = environment.has("SLURMD_NODENAME"),
          .requested_no_gpu = granted_no_gpu(environment),
          .binds_gpus_to_tasks = in_step(environment) && local_size(environment) > 1 &&
                                 gpu_binding(environment, 1).kind != GpuBinding::Kind::none,
          .gpus_on_node = gpus_on_node(environment),
          .partition = environment.get("SLURM_JOB_PARTITION"),
          .gpu_numbers = listed_gpus(environment),
          .advice = slurm_advice};
}

bool in_step(const Environment& environment) {
  // Slurm gives batch and interactive steps ids from 0xfffffff0 up, and may print those ids as
  // negative numbers.
  constexpr std::int64_t first_special_id = 0xfffffff0;
  const auto text = environment.find("SLURM_STEP_ID").value_or(environment.get("SLURM_STEPID"));
  if (text.empty()) return environment.has("SLURM_STEP_TASKS_PER_NODE");
  const auto id = parse_number<std::int64_t>(text);
  return id && *id >= 0 && *id < first_special_id;
}

bool is_parent(const Environment& environment, const Process& process) {
  return parse_number(environment.get("SLURM_TASK_PID")) == process.pid &&
         !process.ancestors.empty() && process.ancestors.front().name == "slurmstepd";
}

std::optional<int> local_size(const Environment& environment) {
  // SLURM_GTIDS, which lists this node's tasks, is preferred because it is also correct in
  // heterogeneous steps, where SLURM_NODEID has an offset.
  if (const auto ids = split(environment.get("SLURM_GTIDS"), ','); !ids.empty()) {
    return static_cast<int>(ids.size());
  }
  const auto node = parse_number(environment.get("SLURM_NODEID"));
  if (!node || *node < 0) return std::nullopt;
  return tasks_on_node(environment.get("SLURM_STEP_TASKS_PER_NODE"), *node);
}

bool granted_no_gpu(const Environment& environment) {
  const bool on_compute_node = environment.has("SLURMD_NODENAME") || in_step(environment);
  return environment.has("SLURM_JOB_ID") && on_compute_node && job_gpus(environment) == 0 &&
         step_gpus(environment) == 0 && !environment.has("SLURM_SHARDS_ON_NODE");
}

std::size_t step_gpus(const Environment& environment) {
  return split(environment.get("SLURM_STEP_GPUS"), ',').size();
}

std::size_t job_gpus(const Environment& environment) {
  return std::max(split(environment.get("SLURM_JOB_GPUS"), ',').size(),
                  parse_number<std::size_t>(environment.get("SLURM_GPUS_ON_NODE")).value_or(0));
}

std::size_t gpus_on_node(const Environment& environment) {
  return parse_number<std::size_t>(environment.get("SLURM_GPUS_ON_NODE"))
      .value_or(job_gpus(environment));
}

Findings check_grant(const Environment& environment, const std::vector<Device>& gpus) {
  if (granted_no_gpu(environment)) {
    return {{"not-granted"_code, Severity::warning,
             "This Slurm job requested no GPU, so the GPUs that it sees may belong to another job.",
             "Submit the job with --gres=gpu:N or --gpus-per-node=N."}};
  }
  const std::size_t granted = gpus_on_node(environment);
  const std::size_t cards = count_cards(gpus);
  if (granted == 0 || cards <= granted) return {};
  // Slurm 22.05 sets no mask under --gpu-bind=none, and relies on a device cgroup.
  const bool unbound = gpu_bind_option(environment) == "none";
  return {
      {"not-granted"_code, Severity::warning,
       fmt::format("Slurm granted {} on this node, but the job sees {} and is not told which are "
                   "its own, so it may use another job's GPUs.",
                   counted(granted, "GPU"), cards),
       unbound ? "Leave out --gpu-bind=none and ask for GPUs with --gpus-per-node, so that Slurm "
                 "sets the mask."
               : "Do not unset or replace the GPU mask that Slurm sets for the job."}};
}

std::vector<std::size_t> granted_numbers(const Environment& environment, std::size_t node_gpus) {
  // Under --gpu-bind, SLURM_STEP_GPUS lists only this task's GPUs. SLURM_GPUS_ON_NODE still counts
  // those of the whole step, so it shows whether the step has every GPU of the node.
  const bool whole_node =
      parse_number<std::size_t>(environment.get("SLURM_GPUS_ON_NODE")) == node_gpus;
  const auto listed = parse_cpu_list(environment.get("SLURM_STEP_GPUS")).value_or(CpuSet{});
  std::vector<std::size_t> numbers;
  for (std::size_t number = 0; number < node_gpus; ++number) {
    if (whole_node || listed.contains(static_cast<int>(number))) numbers.push_back(number);
  }
  return numbers;
}

GpuBinding gpu_binding(const Environment& environment, int local_size) {
  const auto option = gpu_bind_option(environment);
  // Since Slurm 23.11, "map_gpu" and "mask_gpu" can also be spelt "map" and "mask".
  const auto kind = option.substr(0, option.find(':'));
  if (kind == "per_task") return {GpuBinding::Kind::per_task};
  if (kind == "single") return {GpuBinding::Kind::single};
  if (kind == "closest") return {GpuBinding::Kind::closest};
  const bool map = kind == "map_gpu" || kind == "map";
  if (!map && kind != "mask_gpu" && kind != "mask") return {};
  GpuBinding binding{map ? GpuBinding::Kind::map : GpuBinding::Kind::masks};
  for (const auto entry : per_rank(option.substr(option.find(':') + 1), local_size))
    binding.masks.push_back(map ? parse_cpu_list(entry) : parse_cpu_mask(entry));
  return binding;
}

std::vector<CpuSet> cpu_masks(const Environment& environment, int local_size) {
  const auto type = environment.get("SLURM_CPU_BIND_TYPE");
  const bool hex = contains(type, "mask_cpu");
  if (!hex && !contains(type, "map_cpu")) return {};
  std::vector<CpuSet> masks;
  for (const auto entry : per_rank(environment.get("SLURM_CPU_BIND_LIST"), local_size)) {
    const auto cpus = hex ? parse_cpu_mask(entry) : parse_cpu_list(entry);
    if (!cpus || cpus->empty()) return {};
    masks.push_back(*cpus);
  }
  return masks;
}

}  // namespace gpuseat::slurm

namespace gpuseat {

constinit const Scheduler scheduler{
    .config_variable = "SLURM_CONF",
    .config_files = {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"},
    .job_variables = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"},
    .restart_count_variable = "SLURM_RESTART_COUNT",
    .recorded_variables =
        "SLURMD_NODENAME SLURM_RESTART_COUNT SLURM_JOB_ID SLURM_STEP_ID SLURM_JOB_PARTITION "
        "SLURM_JOB_GPUS SLURM_STEP_GPUS SLURM_GPUS_ON_NODE SLURM_TRES_BIND SLURMD_TRES_BIND "
        "SLURM_CPU_BIND_TYPE",
    .label_command = "srun --label",
    .hidden_peers_fix =
        "Use srun --gpu-bind=none with gpuseat run. On Slurm 23.11 or later, you can instead use: "
        "srun "
        "--gres-flags=allow-task-sharing",
    .stacked_masks_fix = "Ask the administrator to set Flags=amd_gpu_env in gres.conf.",
    .messages = slurm_messages,
    .clients = "srun sbatch qsub bsub jsrun aprun flux",
};

bool names_job_step(std::string_view text) {
  // slurmstepd's title is "slurmstepd: [4711.0]", and a step's cgroup is ".../job_4711/step_0/...".
  // The other steps have a name, such as "batch", in place of the last number.
  const bool is_title = text.starts_with("slurmstepd: [");
  const std::string_view before_step = is_title ? "." : "/step_";
  const auto at = text.find(before_step);
  return at != std::string_view::npos && (is_title || contains(text, "slurm")) &&
         parse_number(text.substr(at + before_step.size(), 1)).has_value();
}

std::optional<Finding> check_spread(int ranks, int gpus, int job_ranks, int nodes) {
  if (gpus < 1 || nodes < 2 || job_ranks < 1) return std::nullopt;
  const int even = (job_ranks - 1) / nodes + 1;
  const bool shares_more = (ranks - 1) / gpus > (even - 1) / gpus;
  const bool leaves_idle = ranks > std::max(gpus, even) && (job_ranks - ranks) / (nodes - 1) < gpus;
  if (!shares_more && !leaves_idle) return std::nullopt;
  return Finding{
      "uneven-ranks"_code, Severity::warning,
      fmt::format("Slurm put {} of the job's {} ranks on one of its {} nodes. They share {} "
                  "there, while other nodes have fewer ranks for theirs.",
                  ranks, job_ranks, nodes, counted(static_cast<std::size_t>(gpus), "GPU")),
      fmt::format("Add --ntasks-per-node={} to srun, and to sbatch or salloc if one made this job.",
                  even)};
}

bool binds_tasks_together(const Environment& environment, int local_size) {
  const slurm::GpuBinding::Kind kind = slurm::gpu_binding(environment, local_size).kind;
  if (kind == slurm::GpuBinding::Kind::none || local_size < 2) return false;
  const auto option = slurm::gpu_bind_option(environment);
  return (kind == slurm::GpuBinding::Kind::single &&
          parse_number(option.substr(option.find(':') + 1)) > 1) ||
         parse_number(environment.get("SLURM_GPUS_ON_NODE")).value_or(local_size) < local_size;
}

}  // namespace gpuseat
