#include "doctor/compare_node.hpp"

#include <algorithm>
#include <map>

#include "discovery/runtime_probe.hpp"
#include "doctor/rules/runtime_comparison.hpp"
#include "doctor/rules/smi_comparison.hpp"
#include "os/affinity.hpp"
#include "os/command.hpp"
#include "os/process.hpp"
#include "seat/seating.hpp"
#include "vendor/backend.hpp"

namespace gpuseat {
namespace {

/// Returns why `child` did not complete its task by the deadline, or an empty string if it did.
std::string wait_for_result(Subprocess& child, const Helpers& helpers) {
  if (!child.wait(helpers.deadline)) return "gave no answer within " + helpers.timeout_text();
  if (const auto& crash = child.crash()) return "ended with " + *crash;
  const Message* failure = child.find("failure");
  return failure != nullptr ? "ended with " + failure->text("how") : "";
}

void serve_peer_access(Vendor vendor, const Send& send) {
  const Backend& backend = backend_of(vendor);
  // Listing the GPUs starts the runtime, and creates no context on any of them.
  int count = 0;
  backend.query_runtime([&](const Message& message) { count += message.kind == "gpu" ? 1 : 0; });
  if (count == 0) send(Message{"failure"}.set("how", "no GPU"));
  const Library library = backend.transfers->load();
  for (int gpu = 0; gpu < count; ++gpu) {
    for (int peer = 0; peer < count; ++peer) {
      if (gpu == peer) continue;
      int possible = 0;
      const unsigned code = backend.transfers->can_access_peer(library, &possible, gpu, peer);
      if (code != 0) send(Message{"failure"}.set("how", fmt::format("error {}", code)));
      if (possible != 0) send(Message{"access"}.set("gpu", gpu).set("peer", peer));
    }
  }
}

class NodeComparer {
 public:
  NodeComparer(const Scan& scan, const Request& request,
               const std::function<void(std::string_view)>& progress)
      : scan_(scan), request_(request), progress_(progress), helpers_(request.helpers) {
    // Without persistence mode, each query starts every GPU of the node again, which is slow.
    helpers_.timeout *= 3;
  }

  Comparisons run() {
    Comparisons result = compare_with_tool();
    auto& tables = result.tables;
    if (scan_.view().visible.empty()) {
      tables.push_back(
          {.title = "Order, masks, seats and peers", .source = "", .omitted = "no GPU is usable"});
    } else {
      const QueryRuntime query = [this](const Exports& changes) { return query_runtime(changes); };
      tables.insert(tables.begin(), compare_order(scan_, query));
      if (scan_.view().visible.size() > 1) tables.push_back(compare_peers(scan_, query_peers()));
      tables.push_back(compare_masks(scan_, query));
      const PlanRanks plan = [this](int ranks) { return plan_ranks(ranks); };
      tables.push_back(compare_seats(scan_, plan, query));
    }
    for (const View& view : scan_.views) {
      if (view.vendor == scan_.vendor || view.visible.empty()) continue;
      tables.push_back(
          {.title = fmt::format("{} GPUs", title_of(view.vendor)),
           .source = "",
           .omitted = fmt::format("run again with --vendor {}", name_of(view.vendor))});
    }
    return result;
  }

 private:
  /// Queries the runtime once for each distinct environment. After one query has hung, no more are
  /// made, because each would use up a whole deadline.
  Answer query_runtime(Exports changes) {
    if (hung_) return *hung_;
    // gpuseat's own variables differ between ranks, and no runtime reads them.
    std::erase_if(changes, [](const auto& each) { return each.first.starts_with("GPUSEAT_"); });
    Helpers helpers = helpers_.restarted();
    helpers.environment = helpers.environment.with(changes);
    const auto known = answers_.find(helpers.environment.variables());
    if (known != answers_.end()) return known->second;
    progress_(fmt::format("Comparing with {}, query {}...", title_of(runtime_of(scan_.vendor)),
                          answers_.size() + 1));
    const Answer answer = RuntimeProbe(helpers, scan_.vendor).answer();
    if (answer.outcome == Answer::Outcome::hung) hung_ = answer;
    return answers_[helpers.environment.variables()] = answer;
  }

  /// Plans as `gpuseat plan` does with the built-in defaults, whatever the user or the site has
  /// set.
  [[nodiscard]] Plan plan_ranks(int ranks) const {
    progress_(fmt::format("Planning {}...", counted(static_cast<std::size_t>(ranks), "rank")));
    const Choices choices{{"--vendor", std::string(name_of(scan_.vendor))}, {"--expose", "own"}};
    const Settings defaults =
        resolve_settings(choices, {}, {}, {{Group::plan, Group::detection}}, Language::command);
    return plan_node({defaults, helpers_.restarted(), request_.files}, ranks).second;
  }

  [[nodiscard]] PeerAccess query_peers() const {
    if (backend_of(scan_.vendor).transfers == nullptr)
      return {.failure = fmt::format("gpuseat has no such query for {}", title_of(scan_.vendor))};
    if (hung_) return {.failure = "no answer within " + hung_->detail};
    progress_("Querying peer access...");
    const Helpers helpers = helpers_.restarted();
    const auto child = helpers.start({"compare", "peers", name_of(scan_.vendor)});
    const std::string failure = wait_for_result(*child, helpers);
    if (!failure.empty()) return {.failure = "the query " + failure};
    PeerAccess access;
    for (const Message& message : child->messages()) {
      if (message.kind != "access") continue;
      access.pairs.emplace(message.number<std::size_t>("gpu").value_or(0),
                           message.number<std::size_t>("peer").value_or(0));
    }
    return access;
  }

  [[nodiscard]] ToolRun run_tool(const std::string& path, const SmiTool& tool,
                                 const SmiCommand& command) const {
    ToolRun run{fmt::format("{} {}", tool.program, command.arguments)};
    progress_(fmt::format("Running {}...", tool.program));
    std::vector<std::string> task{"compare", "tool", path};
    for (const auto word : split(command.arguments, ' ')) task.emplace_back(word);
    const Helpers helpers = helpers_.restarted();
    const auto child = helpers.start(task);
    const std::string failure = wait_for_result(*child, helpers);
    if (!failure.empty()) run.failure = run.command + " " + failure;
    if (const Message* output = child->find("output"))
      run.output = without_colour_codes(output->text("text"));
    return run;
  }

  [[nodiscard]] Comparisons compare_with_tool() const {
    const auto omitted = [](std::string reason) {
      return Comparisons{{{"Smi indices, links and affinity", "", {}, std::move(reason)}}};
    };
    const ComparisonTraits* traits = traits_of(scan_.vendor).comparison;
    if (scan_.view().gpus.empty()) return omitted("no GPU was found");
    if (traits == nullptr)
      return omitted(fmt::format("gpuseat can't read the output of {}", smi_of(scan_.vendor)));
    // This process's affinity does not apply to a copy of another node's files.
    const CpuSet allowed = request_.files.root().empty() ? affinity_of(0) : scan_.machine.cpus;
    for (const SmiTool& tool : traits->tools) {
      std::string path = find_program(tool.program, request_.environment());
      if (path.empty()) path = find_program(tool.program, {{"PATH", traits->tool_folder}});
      if (path.empty()) continue;
      const ToolRun list = run_tool(path, tool, tool.list);
      return compare_with_smi(scan_, tool, list, run_tool(path, tool, tool.topology), allowed);
    }
    return omitted(join(traits->tools, " or ", [](const SmiTool& tool) { return tool.program; }) +
                   " is not on PATH");
  }

  const Scan& scan_;
  const Request& request_;
  const std::function<void(std::string_view)>& progress_;
  Helpers helpers_;
  std::map<Environment::Variables, Answer> answers_;
  std::optional<Answer> hung_;
};

}  // namespace

Comparisons compare_node(const Scan& scan, const Request& request,
                         const std::function<void(std::string_view)>& progress) {
  try {
    return NodeComparer(scan, request, progress).run();
  } catch (const Error& error) {
    // The rest of the report is still useful if no helper process can be started.
    return {{{"Order, masks, links and seats", "", {}, error.finding().message}}};
  }
}

void serve_comparison(const std::vector<std::string>& task, const Send& send) {
  if (task.at(0) == "peers") {
    serve_peer_access(parse_choice<Vendor>("The vendor", task.at(1)), send);
    return;
  }
  const Outcome outcome = run_and_capture({task.begin() + 1, task.end()}, capture_environment());
  send(Message{"output"}.set("text", outcome.output));
  if (!outcome.failure.empty()) send(Message{"failure"}.set("how", outcome.failure));
}

}  // namespace gpuseat
