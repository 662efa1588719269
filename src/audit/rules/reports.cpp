#include "audit/rules/reports.hpp"

#include <algorithm>
#include <set>

#include "audit/rules/audit.hpp"
#include "base/pci.hpp"
#include "base/text.hpp"

namespace gpuseat {
namespace {

/// The audit sees all ranks, and so says these better than one of them.
bool is_judged_anew(const JobNode& node, const JobRank& rank, const Finding& finding) {
  const RankState& seat = *rank.seat;
  if (finding.code == "verify-failed"_code) {
    return std::ranges::any_of(node.figures, [&](const Figure& figure) {
      return figure.corrupt && figure.trial->of_one_gpu() && figure.rank == rank.number();
    });
  }
  const bool why_blind = seat.visible.empty() && &finding == &seat.findings.front();
  if (why_blind && !seat.failed && !blames_node(finding)) return true;
  return finding.severity != Severity::error &&
         is_one_of(finding.code,
                   {"shared-gpu"_code, "idle-gpu"_code, "far-cpus"_code, "far-memory"_code,
                    "shared-cores"_code, "peers-hidden"_code, "narrow-link"_code});
}

std::string address_in(std::string_view message) {
  for (auto word : split(message, ' ')) {
    if (word.ends_with('.') || word.ends_with(',')) word.remove_suffix(1);
    if (!word.empty() && normal_pci_address(word) == word) return std::string(word);
  }
  return {};
}

Fault fault_of(const JobNode& node, std::size_t rank, const Finding& finding) {
  Fault fault{finding.code, finding.severity, {}, {}, blames_node(finding)};
  for (std::size_t gpu = 0; gpu < node.gpus.size(); ++gpu) {
    const std::string& pci = node.gpus[gpu].slot->pci;
    if (!pci.empty() && contains(finding.message, pci)) fault.gpus.push_back(gpu);
  }
  // A lost card's fault must not be laid on the card that the rank got.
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

bool blames_node(const Finding& finding) {
  return finding.severity != Severity::note &&
         is_one_of(finding.code,
                   {"gpu-missing"_code,     "gpu-unbound"_code,     "gpu-lost"_code,
                    "gpu-not-started"_code, "wrong-module"_code,    "gpu-unresponsive"_code,
                    "gpu-unreadable"_code,  "driver-mismatch"_code, "fabric-not-ready"_code,
                    "fabric-error"_code,    "runtime-hung"_code,    "runtime-crashed"_code,
                    "runtime-failed"_code,  "memory-error"_code,    "recovery-needed"_code,
                    "gpu-throttled"_code,   "link-errors"_code,     "link-down"_code,
                    "verify-failed"_code,   "check-failed"_code});
}

void add_hosts(Finding& finding, const std::vector<std::string>& hosts) {
  constexpr std::size_t most = 8;
  if (!hosts.empty()) finding.message += fmt::format(" Likewise on {}.", host_list(hosts, most));
  if (hosts.size() > most) finding.evidence = host_list(hosts, hosts.size());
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
  // Where every node is short of GPUs, the launch is at fault and no node is.
  std::set<std::pair<std::size_t, std::size_t>> whole;
  for (const JobNode& node : job.nodes) {
    if (!failed(node) && !node.gpus.empty() && node.gpus.size() >= node.grant_size)
      whole.emplace(node.grant_size, node.ranks.size());
  }
  for (JobNode& node : job.nodes) {
    if (!whole.contains({node.grant_size, node.ranks.size()}) ||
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
         "Drain the node, and run gpuseat doctor there."});
  }
}

void repeat_reports(Job& job, Findings& findings) {
  struct Report {
    Finding finding;
    std::vector<std::string> hosts;
  };
  std::vector<Report> reports;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> known;
  for (JobNode& node : job.nodes) {
    for (std::size_t at = 0; at < node.ranks.size(); ++at) {
      const JobRank& rank = node.ranks[at];
      for (const Finding& said : rank.seat->findings) {
        if (said.severity == Severity::note || is_judged_anew(node, rank, said)) continue;
        // A site may cap all its cards. One that differs from the rest is named as such.
        const bool capped = said.code == "power-limited"_code;
        if (!capped) add_fault(node, fault_of(node, at, said));
        const auto [entry, is_new] = known.try_emplace(
            {said.code, capped ? std::string_view() : said.message}, reports.size());
        if (is_new) {
          Finding& finding = reports.emplace_back(Report{said, {node.host}}).finding;
          finding.message =
              fmt::format("On {}, rank {} reported: {}", node.host, rank.number(), said.message);
          if (capped) finding.severity = Severity::note;
        }
        Report& report = reports[entry->second];
        if (!capped) report.finding.severity = std::max(report.finding.severity, said.severity);
        if (report.hosts.back() != node.host) report.hosts.push_back(node.host);
      }
    }
  }
  for (Report& report : reports) {
    add_hosts(report.finding, {report.hosts.begin() + 1, report.hosts.end()});
    findings.push_back(std::move(report.finding));
  }
}

}  // namespace gpuseat
