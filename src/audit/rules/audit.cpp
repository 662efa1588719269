#include "audit/rules/audit.hpp"

#include <algorithm>
#include <set>

#include "audit/rules/cards.hpp"
#include "audit/rules/reports.hpp"
#include "audit/rules/rules.hpp"
#include "base/text.hpp"

namespace gpuseat {
namespace {

constexpr std::size_t hosts_in_a_message = 8;

/// One finding for all the nodes where a rule finds the same: the first in full, the others by
/// name.
void judge_nodes(Job& job, NodeRule rule, Findings& findings) {
  std::map<Severity, std::pair<Finding, std::vector<std::string>>> found;
  for (JobNode& node : job.nodes) {
    const auto verdict = rule(node);
    if (!verdict) continue;
    const Finding& finding = verdict->finding;
    node.faults.push_back({finding.code, finding.severity, verdict->gpus, verdict->ranks});
    const auto [entry, first] =
        found.try_emplace(finding.severity, finding, std::vector<std::string>{});
    if (!first) entry->second.second.push_back(node.host);
  }
  for (auto& [severity, entry] : found) {
    auto& [finding, hosts] = entry;
    add_hosts(finding, hosts);
    findings.push_back(finding);
  }
}

void find_ranks_off_gpu(const Job& job, Findings& findings) {
  const JobNode& node = job.nodes.front();
  if (std::cmp_greater_equal(node.ranks.size(), node.local_size.value_or(0))) return;
  findings.push_back(
      {"missing-rank"_code, Severity::warning,
       fmt::format("On {}, only {} of {} ranks {} a GPU.", node.host, node.ranks.size(),
                   node.local_size.value_or(0), node.ranks.size() == 1 ? "uses" : "use"),
       "If the others are not still starting, they may have fallen back to the CPU: start them "
       "with gpuseat run."});
}

void find_rival_jobs(const std::vector<Job>& jobs, Findings& findings) {
  std::map<std::string, std::set<std::string>> users;
  for (const Job& job : jobs) {
    const JobNode& node = job.nodes.front();
    for (const JobRank& rank : node.ranks) {
      for (const std::size_t gpu : rank.seat->gpus)
        users[card_name(node.gpus[gpu].gpu())].insert(job.name);
    }
  }
  for (const auto& [card, names] : users) {
    if (names.size() > 1)
      findings.push_back({"shared-gpu"_code, Severity::warning,
                          fmt::format("{} is used by {}.", card, join(names, " and ")),
                          "Start each through gpuseat lease, or give each its own mask."});
  }
}

void find_missing_ranks(const Job& job, Findings& findings) {
  const std::int64_t size = job.nodes.front().size.value_or(0);
  std::set<std::int64_t> present{size};
  for (const JobNode& node : job.nodes) {
    for (const JobRank& rank : node.ranks)
      present.insert(std::min<std::int64_t>(rank.rank.value_or(size), size));
  }
  std::vector<std::string> gaps;
  std::int64_t next = 0;
  for (const std::int64_t rank : present) {
    if (rank > next)
      gaps.push_back(rank - next == 1 ? std::to_string(next)
                                      : fmt::format("{}-{}", next, rank - 1));
    next = rank + 1;
  }
  std::string message = fmt::format("{} of {} ranks left no record: {}.",
                                    size + 1 - std::ssize(present), size, join(gaps, ","));
  if (gaps.empty()) {
    // Without a world size, the nodes' own sizes still tell.
    const auto node = std::ranges::find_if(job.nodes, [](const JobNode& each) {
      return std::cmp_less(each.ranks.size(), each.local_size.value_or(0));
    });
    if (node == job.nodes.end()) return;
    message = fmt::format("On {}, only {} of {} ranks left a record.", node->host,
                          node->ranks.size(), node->local_size.value_or(0));
  }
  findings.push_back({"missing-rank"_code, Severity::warning, message,
                      "See in the job's log whether they started, and check that every node can "
                      "write to the folder."});
}

void find_differing_drivers(Job& job, Findings& findings) {
  std::map<std::string, std::vector<std::string>> hosts;
  for (const JobNode& node : job.nodes) {
    if (!node.driver_version.empty()) hosts[node.driver_version].push_back(node.host);
  }
  if (hosts.size() < 2) return;
  const std::string usual = std::ranges::max_element(hosts, {}, [](const auto& entry) {
                              return entry.second.size();
                            })->first;
  for (JobNode& node : job.nodes) {
    if (!node.driver_version.empty() && node.driver_version != usual)
      node.faults.push_back({"driver-differs"_code, Severity::warning, {}, {}});
  }
  findings.push_back({"driver-differs"_code, Severity::warning,
                      fmt::format("The nodes run different drivers: {}.",
                                  join(hosts, "; ",
                                       [](const auto& entry) {
                                         return fmt::format(
                                             "{} on {}", entry.first,
                                             host_list(entry.second, hosts_in_a_message));
                                       })),
                      "Install one version on all of them, and reboot those that were upgraded."});
}

Coverage coverage_of(const AuditInput& intake) {
  Coverage coverage{intake.records, intake.live ? 0 : intake.omissions.size()};
  std::map<std::string_view, std::vector<const JobNode*>> hosts;
  for (const Job& job : intake.jobs) {
    for (const JobNode& node : job.nodes) {
      coverage.ranks += node.ranks.size();
      hosts[node.host].push_back(&node);
    }
  }
  for (const auto& [host, visits] : hosts) {
    std::set<std::string_view> gpus;
    std::set<std::string_view> checked;
    for (const JobNode* node : visits) {
      for (const Card& card : node->gpus) gpus.insert(card.slot->id);
      for (const Figure& figure : node->figures) {
        if (figure.trial->test == arithmetic_test && figure.speed >= 0)
          checked.insert(node->gpus[figure.gpu].slot->id);
      }
    }
    coverage.gpus += gpus.size();
    coverage.checked += checked.size();
  }
  coverage.nodes = hosts.size();
  return coverage;
}

void put_gravest_first(Findings& findings) {
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
}

}  // namespace

Audit audit(AuditInput intake, const AuditInput* baseline) {
  Coverage coverage = coverage_of(intake);
  std::vector<Job>& jobs = intake.jobs;
  Findings findings = std::move(intake.omissions);
  for (Job& job : jobs) {
    Findings own;
    for (const NodeRule rule : node_rules()) judge_nodes(job, rule, own);
    repeat_reports(job, own);
    if (!intake.live) find_missing_gpus(job, own);
    (intake.live ? find_ranks_off_gpu : find_missing_ranks)(job, own);
    find_differing_drivers(job, own);
    for (Finding& finding : own) {
      if (jobs.size() > 1) finding.message = fmt::format("In {}: {}", job.name, finding.message);
    }
    append(findings, own);
  }
  CardFindings cards(findings);
  judge_cards(jobs, cards);
  if (baseline != nullptr) {
    append(findings, baseline->omissions);
    coverage.compared = compare_with_baseline(jobs, baseline->jobs, cards);
  }
  if (intake.live) find_rival_jobs(jobs, findings);
  put_gravest_first(findings);
  return {std::move(jobs), std::move(findings), coverage};
}

Audit audit_cards(const Record& record) {
  JobCollector collector;
  collector.add(record, 0);
  AuditInput intake{std::move(collector).jobs(), 1};
  Findings findings;
  std::ranges::copy_if(record.findings, std::back_inserter(findings), [](const Finding& finding) {
    return finding.code != "verify-failed"_code && finding.code != "narrow-link"_code &&
           (finding.severity != Severity::note || finding.code == "not-checked"_code);
  });
  Findings repeated;
  repeat_reports(intake.jobs.front(), repeated);
  CardFindings cards(findings);
  judge_cards(intake.jobs, cards);
  put_gravest_first(findings);
  const Coverage coverage = coverage_of(intake);
  return {std::move(intake.jobs), std::move(findings), coverage};
}

std::vector<std::string> bad_nodes(const Audit& audit) {
  std::set<std::string> names;
  for (const Job& job : audit.jobs) {
    for (const JobNode& node : job.nodes) {
      if (std::ranges::any_of(node.faults, &Fault::bad_node))
        names.insert(node.scheduler_name.empty() ? node.host : node.scheduler_name);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace gpuseat
