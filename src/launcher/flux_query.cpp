// This file interprets the answers of the `flux` command. Flux's RFCs define their formats: RFC 34
// the task map, RFC 20 the resource set R, and RFC 25 the job specification.
#include <algorithm>
#include <stdexcept>

#include "base/cpu_text.hpp"
#include "base/json.hpp"
#include "base/limits.hpp"
#include "launcher/flux.hpp"

namespace gpuseat::flux {
namespace {

/// Parses the last line of a command's output. Any earlier lines are warnings.
ParsedJson parse_answer(std::string_view output) {
  const std::string_view text = trim(output);
  return ParsedJson::parse(text.substr(text.rfind('\n') + 1));
}

/// Returns `json` as an int, or throws if it is negative, fractional or too large.
int whole_number(const ParsedJson& json) {
  if (!is_whole_number<int>(json))
    throw std::runtime_error("its answer has a number that is out of range");
  return json.get<int>();
}

/// A TaskBlock is one entry of a task map. It gives `tasks_per_node` consecutive tasks to each of
/// `nodes` nodes from `first_node` on, and does that `repeats` times.
struct TaskBlock {
  std::int64_t first_node, nodes, tasks_per_node, repeats;
};

std::vector<TaskBlock> parse_task_map(const ParsedJson& map) {
  std::vector<TaskBlock> blocks;
  for (const ParsedJson& entry : map) {
    const int first = whole_number(entry.at(0));
    const int nodes = whole_number(entry.at(1));
    const int tasks = whole_number(entry.at(2));
    const int repeats = whole_number(entry.at(3));
    if (std::min({nodes, tasks, repeats}) < 1 ||
        std::int64_t{tasks} * repeats > limits::local_ranks)
      throw std::runtime_error("the task map is out of range");
    blocks.push_back({first, nodes, tasks, repeats});
  }
  return blocks;
}

/// Asks Flux for the job's task map, which tells on which node each task runs. Flux logs that map
/// once all tasks have started, in the job's own part of its key-value store (KVS). `flux kvs`
/// finds that part through the variable FLUX_KVS_NAMESPACE.
///
/// This function avoids `flux job taskmap`, which first waits until the store's shared part shows
/// that the job has started. In Flux 0.88, a node can miss that update during its first job, and
/// the command then hangs (see getroot_completion in Flux's kvs.c).
std::vector<TaskBlock> query_task_map(const RunCommand& run) {
  const ParsedJson event = parse_answer(run(
      {"flux", "kvs", "eventlog", "wait-event", "--unformatted", "exec.eventlog", "shell.start"}));
  return parse_task_map(event.at("context").at("taskmap").at("map"));
}

/// Returns the position, among the job's nodes, of the node that runs the task with that rank.
std::int64_t node_of_task(const std::vector<TaskBlock>& blocks, std::int64_t rank) {
  for (const TaskBlock& block : blocks) {
    const std::int64_t tasks = block.nodes * block.tasks_per_node * block.repeats;
    if (rank < tasks) return block.first_node + rank / block.tasks_per_node % block.nodes;
    rank -= tasks;
  }
  throw std::runtime_error("the task map lacks this task");
}

int tasks_on_node(const std::vector<TaskBlock>& blocks, std::int64_t node) {
  std::int64_t tasks = 0;
  for (const TaskBlock& block : blocks) {
    if (node >= block.first_node && node < block.first_node + block.nodes)
      tasks += block.tasks_per_node * block.repeats;
  }
  return static_cast<int>(std::min<std::int64_t>(tasks, limits::local_ranks + 1));
}

/// Returns the cores and GPUs of the job's node at position `node`. Flux orders a job's nodes by
/// the ranks of their brokers, and R lists nodes with equal resources together.
const ParsedJson& resources_of_node(const ParsedJson& resource_set, std::int64_t node) {
  struct Range {
    int first, last;
    const ParsedJson* resources;
  };
  std::vector<Range> ranges;
  for (const ParsedJson& entry : resource_set.at("execution").at("R_lite")) {
    // The ranks are not parsed as a CpuSet, whose highest number is below a large cluster's size.
    for (const auto range : split(entry.at("rank").get_ref<const std::string&>(), ',')) {
      const auto first = parse_number(range.substr(0, range.find('-')));
      const auto last = parse_number(range.substr(range.find('-') + 1));
      if (!first || !last || *last < *first) throw std::runtime_error("R has an invalid rank");
      ranges.push_back({*first, *last, &entry.at("children")});
    }
  }
  std::ranges::sort(ranges, {}, &Range::first);
  for (const Range& range : ranges) {
    node -= std::int64_t{range.last} - range.first + 1;
    if (node < 0) return *range.resources;
  }
  throw std::runtime_error("R lacks this node");
}

CpuSet ids_of(const ParsedJson& resources, const char* type) {
  const auto ids = parse_cpu_list(resources.value(type, ""));
  if (!ids) throw std::runtime_error(fmt::format("R has an invalid list of {}s", type));
  return *ids;
}

/// Adds to `share` what the job's specification requested, and its options for affinity.
void add_request(NodeShare& share, const ParsedJson& specification) {
  const ParsedJson& top = specification.at("resources").at(0);
  const bool names_nodes = top.at("type") == "node";
  share.exclusive = names_nodes && top.value("exclusive", false);
  int gpus_per_task = 0;
  for (const ParsedJson& part : (names_nodes ? top.at("with").at(0) : top).at("with")) {
    if (!part.at("count").is_number()) continue;
    if (part.at("type") == "core") share.cores_per_task = whole_number(part.at("count"));
    if (part.at("type") == "gpu") gpus_per_task = whole_number(part.at("count"));
  }
  const ParsedJson options = specification.value(
      ParsedJson::json_pointer("/attributes/system/shell/options"), ParsedJson::object());
  const auto option = [&](const char* name) {
    std::string text = options.contains(name) && options[name].is_string() ? options[name] : "";
    std::erase(text, ' ');
    return text;
  };
  share.cpu_affinity = option("cpu-affinity");
  share.gpu_affinity = option("gpu-affinity");
  // If the tasks do not divide evenly among the nodes, R has a spare task's GPUs on some nodes. The
  // job shell withholds the last GPUs there (shell_adjust_resources_per_task in shell.c).
  if (share.exclusive || options.contains("per-resource") || gpus_per_task < 1) return;
  CpuSet kept;
  for (const int gpu : share.gpus.to_vector()) {
    if (kept.size() / gpus_per_task < share.tasks) kept.insert(gpu);
  }
  share.gpus = kept;
}

std::string_view fix_without_plugin(std::string_view failure) {
  if (failure.starts_with(answer_is_late)) return "Raise GPUSEAT_DEADLINE";
  if (failure.starts_with(command_is_missing)) return "Put flux on the task's PATH";
  if (failure.starts_with(folder_is_unusable))
    return "Keep FLUX_JOB_TMPDIR set, and mount that folder if the task is in a container";
  if (failure.starts_with(namespace_is_unset))
    return "Keep FLUX_KVS_NAMESPACE in the task's environment";
  return "Make sure that the task keeps Flux's variables, such as FLUX_URI, and can run flux job "
         "info";
}

}  // namespace

std::string query_fix(std::string_view failure) {
  return fmt::format("{}. Or load gpuseat's Flux plugin, which needs no query.",
                     fix_without_plugin(failure));
}

NodeShare query_share(const Environment& environment, const RunCommand& run) try {
  const std::string job(environment.get("FLUX_JOB_ID"));
  NodeShare share{.tasks = parse_number(environment.get("FLUX_JOB_SIZE")).value_or(0)};
  std::int64_t node = 0;
  if (environment.get("FLUX_JOB_NNODES") != "1") {
    if (environment.get("FLUX_KVS_NAMESPACE").empty()) return {.failure = namespace_is_unset};
    const auto blocks = query_task_map(run);
    node = node_of_task(blocks, parse_number(environment.get("FLUX_TASK_RANK")).value_or(0));
    share.tasks = tasks_on_node(blocks, node);
  }
  const ParsedJson resource_set = parse_answer(run({"flux", "job", "info", job, "R"}));
  const ParsedJson& resources = resources_of_node(resource_set, node);
  share.cores = ids_of(resources, "core").size();
  share.gpus = ids_of(resources, "gpu");
  add_request(share, parse_answer(run({"flux", "job", "info", job, "jobspec"})));
  return share;
} catch (const ParsedJson::exception&) {
  return {.failure = "its answer has an unknown format"};
} catch (const std::runtime_error& error) {
  return {.failure = error.what()};
}

}  // namespace gpuseat::flux
