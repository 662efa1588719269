#include <algorithm>

#include "model/text.hpp"
#include "output/audit_reports.hpp"
#include "output/table.hpp"

namespace gpuseat {
namespace {

// What a screen can take. The other formats have everything.
constexpr std::size_t most_kinds = 8;
constexpr std::size_t most_of_one_code = 10;
constexpr std::size_t longest_evidence = 1000;

std::string node_table(const JobNode& node, const Terminal& terminal) {
  Table table(
      {{"Rank", true}, {"PID", true}, {"Program"}, {"GPU"}, {"Serial"}, {"CPUs"}, {"Faults"}}, 1);
  for (std::size_t at = 0; at < node.ranks.size(); ++at) {
    const JobRank& rank = node.ranks[at];
    const auto add = [&](const std::string& gpu, const std::string& serial,
                         const std::string& faults) {
      table.add({rank.local_rank || rank.rank ? std::to_string(rank.number()) : "?",
                 number_text(rank.pid), rank.program, gpu, serial, rank.cpus.to_string(), faults},
                faults.empty() ? Tone::plain : Tone::caution);
    };
    if (rank.gpus.empty())
      add(rank.visible.empty() ? "none" : fmt::format("any of {}", rank.visible.size()), "",
          faults_of(node, at, {}));
    for (const std::size_t gpu : rank.gpus)
      add(place_text(node.gpus[gpu]), node.gpus[gpu].serial, faults_of(node, at, gpu));
  }
  return table.text(terminal);
}

std::string digest(const Findings& findings, const Terminal& terminal) {
  Findings shown;
  std::map<std::string, std::size_t> counts;
  for (const Finding& finding : findings) {
    if (++counts[finding.code] > most_of_one_code) continue;
    std::string& evidence = shown.emplace_back(finding).evidence;
    if (evidence.size() > longest_evidence) evidence = evidence.substr(0, longest_evidence) + "...";
  }
  std::string text = findings_text(shown, terminal);
  for (const auto& [code, count] : counts) {
    if (count > most_of_one_code)
      text += "\n" + terminal.paragraph(
                         fmt::format("{} more of {}: see --json.", count - most_of_one_code, code));
  }
  return text;
}

}  // namespace

std::string faults_of(const JobNode& node, std::size_t rank, std::optional<std::size_t> gpu) {
  std::vector<std::string> codes;
  for (const Fault& fault : node.faults) {
    const bool hit = fault.ranks.empty() ? std::ranges::count(fault.gpus, gpu) > 0
                                         : std::ranges::count(fault.ranks, rank) > 0;
    if (hit && fault.severity != Severity::note && std::ranges::count(codes, fault.code) == 0)
      codes.push_back(fault.code);
  }
  return join(codes, ",");
}

std::string job_heading(const Job& job) {
  std::size_t ranks = 0;
  for (const JobNode& node : job.nodes) ranks += node.ranks.size();
  return fmt::format("{}: {} on {}", job.name, counted(ranks, "rank"),
                     counted(job.nodes.size(), "node"));
}

std::string kind_heading(const std::vector<const JobNode*>& kind) {
  std::vector<std::string> hosts(kind.size());
  std::ranges::transform(kind, hosts.begin(), &JobNode::host);
  return host_list(hosts, 4) +
         (kind.size() > 1 ? fmt::format(" ({} nodes alike)", kind.size()) : "");
}

std::string audit_text(const Audit& audit, const Terminal& terminal) {
  std::string text = audit.jobs.empty() ? "No process was found on a GPU.\n" : "";
  for (const Job& job : audit.jobs) {
    text +=
        (text.empty() ? "" : "\n") + terminal.paint(printable(job_heading(job)), Tone::bold) + "\n";
    const auto kinds = kinds_of_node(job);
    for (std::size_t at = 0; at < std::min(kinds.size(), most_kinds); ++at) {
      const JobNode& first = *kinds[at].front();
      text += "\n" +
              terminal.paragraph(kind_heading(kinds[at]) +
                                 (kinds[at].size() > 1 ? ", as on " + first.host : "") + ":") +
              node_table(first, terminal);
    }
    if (kinds.size() > most_kinds)
      text += "\n" + terminal.paragraph(fmt::format("{} more kinds of node: see --html or --csv.",
                                                    kinds.size() - most_kinds));
  }
  if (audit.findings.empty() && !audit.jobs.empty()) return text + "\nNothing is wrong.\n";
  return text + digest(audit.findings, terminal);
}

}  // namespace gpuseat
