// This file turns the findings that the ranks stored in their records into findings of the audit.
#include <algorithm>
#include <set>

#include "audit/rules/rules.hpp"

namespace gpuseat {
namespace {

/// Returns whether one of the audit's own rules covers this finding that a rank recorded. The audit
/// sees all the ranks, so its own finding is more accurate, and replaces the rank's.
bool is_superseded(const JobNode& node, const JobRank& rank, const Finding& finding) {
  const RankState& seat = *rank.seat;
  if (finding.code == "verify-failed"_code) {
    return std::ranges::any_of(node.wrong_results, [&](const WrongResult& wrong) {
      const Figure& figure = node.figures[wrong.figure];
      return figure.setup->test != "allreduce" && figure.rank == rank.number();
    });
  }
  // The output of `gpuseat check --json` holds these verdicts on cards. The audit derives them
  // again from the record's figures.
  if (is_one_of(finding.code, {"slow-gpu"_code, "firmware-differs"_code, "power-differs"_code}))
    return true;
  const bool explains_no_gpu = seat.visible.empty() && &finding == &seat.findings.front() &&
                               finding.code != "program-failed"_code;
  if (explains_no_gpu && !seat.failed && !is_node_fault(finding)) return true;
  return finding.severity != Severity::error &&
         is_one_of(finding.code, {"shared-gpu"_code, "idle-gpu"_code, "far-cpus"_code,
                                  "far-memory"_code, "shared-cores"_code, "peers-hidden"_code,
                                  "narrow-link"_code, "uneven-ranks"_code});
}

std::string address_in(std::string_view message) {
  for (auto word : split(message, ' ')) {
    if (word.ends_with('.') || word.ends_with(',')) word.remove_suffix(1);
    if (!word.empty() && normal_pci_address(word) == word) return std::string(word);
  }
  return {};
}

Fault fault_of(const JobNode& node, std::size_t rank, const Finding& finding) {
  Fault fault{finding.code, finding.severity, {}, {}, is_node_fault(finding)};
  // These messages name GPUs, but the fault is the rank's.
  if (finding.code == "outside-seat"_code || finding.code == "gpu-unused"_code)
    return {finding.code, finding.severity, {}, {rank}};
  for (std::size_t gpu = 0; gpu < node.gpus.size(); ++gpu) {
    const std::string& pci = node.gpus[gpu].slot->pci;
    if (!pci.empty() && contains(finding.message, pci)) fault.gpus.push_back(gpu);
  }
  // A finding about a GPU that has vanished must not be attributed to the healthy GPU that the rank
  // used instead, so store the PCI address that the message names.
  if (fault.gpus.empty() && fault.bad_node) fault.absent_gpu = address_in(finding.message);
  if (fault.gpus.empty() && fault.absent_gpu.empty()) fault.ranks.push_back(rank);
  return fault;
}

void add_fault(JobNode& node, Fault fault) {
  const auto same = std::ranges::find_if(node.faults, [&](const Fault& each) {
    return each.code == fault.code && each.severity == fault.severity && each.gpus == fault.gpus &&
           each.absent_gpu == fault.absent_gpu;
  });
  if (same == node.faults.end()) return node.faults.push_back(std::move(fault));
  same->ranks.insert(same->ranks.end(), fault.ranks.begin(), fault.ranks.end());
}

}  // namespace

bool is_node_fault(const Finding& finding) {
  return finding.severity != Severity::note &&
         is_one_of(finding.code,
                   {"gpu-missing"_code,     "gpu-unbound"_code,     "gpu-lost"_code,
                    "gpu-not-started"_code, "wrong-module"_code,    "gpu-unresponsive"_code,
                    "gpu-unreadable"_code,  "driver-mismatch"_code, "fabric-not-ready"_code,
                    "fabric-error"_code,    "runtime-hung"_code,    "runtime-crashed"_code,
                    "runtime-failed"_code,  "memory-error"_code,    "recovery-needed"_code,
                    "gpu-throttled"_code,   "link-errors"_code,     "link-down"_code,
                    "verify-failed"_code,   "check-failed"_code,    "not-licensed"_code});
}

Finding with_other_hosts(SharedFinding shared) {
  auto [finding, hosts] = std::move(shared);
  hosts.erase(hosts.begin());
  if (!hosts.empty())
    finding.message += fmt::format(" Likewise on {}.", host_list(hosts, hosts_in_a_message));
  if (hosts.size() > hosts_in_a_message) finding.evidence = host_list(hosts, hosts.size());
  return finding;
}

void find_missing_gpus(Job& job, Findings& findings) {
  const auto failed = [](const JobNode& node) {
    return std::ranges::all_of(node.ranks, [](const JobRank& rank) {
      return rank.seat->failed &&
             is_one_of(rank.seat->findings.empty() ? "" : rank.seat->findings.front().code,
                       {"no-driver"_code, "no-device"_code, "device-file-missing"_code,
                        "library-missing"_code});
    });
  };
  // `complete` holds the (granted GPUs, ranks) counts of the nodes that have all their GPUs. A node
  // is blamed only if such a node has the same counts: if all lack GPUs, the launch is at fault.
  std::set<std::pair<std::size_t, std::size_t>> complete;
  for (const JobNode& node : job.nodes) {
    if (!failed(node) && !node.gpus.empty() && node.gpus.size() >= node.grant_size)
      complete.emplace(node.grant_size, node.ranks.size());
  }
  for (JobNode& node : job.nodes) {
    if (!complete.contains({node.grant_size, node.ranks.size()}) ||
        std::ranges::any_of(node.faults, &Fault::bad_node) ||
        (!failed(node) && node.gpus.size() >= node.grant_size))
      continue;
    node.faults.push_back({"gpu-missing"_code, Severity::error, {}, {}, true});
    findings.push_back(
        {"gpu-missing"_code, Severity::error,
         failed(node)
             ? fmt::format("On {}, no GPU can be used, unlike on the job's other nodes.", node.host)
             : fmt::format(
                   "On {}, only {} of the job's {} can be found, unlike on its other nodes.",
                   node.host, node.gpus.size(), counted(node.grant_size, "GPU")),
         "Drain the node, and run gpuseat doctor on it."});
  }
}

void repeat_reports(Job& job, Findings& findings) {
  std::vector<SharedFinding> reports;
  // `observed` counts, for each report, the observed ranks that made it.
  std::vector<std::size_t> observed;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> known;
  for (JobNode& node : job.nodes) {
    for (std::size_t at = 0; at < node.ranks.size(); ++at) {
      const JobRank& rank = node.ranks[at];
      for (const Finding& reported : rank.seat->findings) {
        const bool note = reported.severity == Severity::note;
        if ((note && !is_note_of_check(reported)) || is_superseded(node, rank, reported)) continue;
        // A site may lower the power limit of all its GPUs on purpose, so report that only as one
        // note. A separate rule warns about a GPU whose limit differs from the others.
        const bool capped = reported.code == "power-limited"_code;
        if (!capped && !note) add_fault(node, fault_of(node, at, reported));
        const auto [entry, is_new] = known.try_emplace(
            {reported.code, capped ? std::string_view() : reported.message}, reports.size());
        if (is_new) {
          Finding& finding = reports.emplace_back(SharedFinding{reported, {node.host}}).finding;
          finding.message = fmt::format("On {}, rank {} reported: {}", node.host, rank.number(),
                                        reported.message);
          if (capped) finding.severity = Severity::note;
        }
        observed.resize(reports.size());
        observed[entry->second] += rank.seat->observed ? 1 : 0;
        SharedFinding& report = reports[entry->second];
        if (!capped) report.finding.severity = std::max(report.finding.severity, reported.severity);
        if (report.hosts.back() != node.host) report.hosts.push_back(node.host);
      }
    }
  }
  for (std::size_t at = 0; at < reports.size(); ++at) {
    if (observed[at] > 1)
      reports[at].finding.message += fmt::format(" In all, {} ranks reported this.", observed[at]);
    findings.push_back(with_other_hosts(std::move(reports[at])));
  }
}

}  // namespace gpuseat
