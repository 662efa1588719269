// This file keeps the reports of large jobs short, by grouping identical nodes and by writing host
// names as ranges.
#include <algorithm>

#include "audit/rules/jobs.hpp"

namespace gpuseat {
namespace {

std::string signature_of(const JobNode& node) {
  std::string text = node.driver_version + "\n" +
                     join(node.gpus, ",", [](const Card& card) { return card.slot->name; });
  for (const JobRank& rank : node.ranks) {
    text += fmt::format("\n{} {} {} {}", rank.local_rank.value_or(-1), join(rank.seat->gpus, ","),
                        rank.seat->visible.size(), rank.seat->cpus.to_string());
  }
  for (const Fault& fault : node.faults)
    text += fmt::format("\n{} {}", fault.code, join(fault.gpus, ","));
  return text;
}

struct HostName {
  std::string stem;
  std::string digits;
  std::uint64_t number = 0;
};

HostName split_name(const std::string& host) {
  const std::size_t end = host.find_last_not_of("0123456789") + 1;
  const auto number = parse_number<std::uint64_t>(host.substr(end));
  return number ? HostName{host.substr(0, end), host.substr(end), *number} : HostName{host, ""};
}

bool follows(const HostName& name, const HostName& before) {
  return name.stem == before.stem && !before.digits.empty() &&
         name.digits == fmt::format("{:0{}}", before.number + 1, before.digits.size());
}

}  // namespace

std::vector<std::vector<const JobNode*>> group_identical_nodes(const Job& job) {
  std::map<std::string, std::size_t> known;
  std::vector<std::vector<const JobNode*>> kinds;
  for (const JobNode& node : job.nodes) {
    const auto [entry, is_new] = known.emplace(signature_of(node), kinds.size());
    if (is_new) kinds.emplace_back();
    kinds[entry->second].push_back(&node);
  }
  std::ranges::stable_sort(kinds, std::greater{}, [](const auto& kind) {
    const auto& faults = kind.front()->faults;
    return faults.empty() ? Severity::note
                          : std::ranges::max(faults, {}, &Fault::severity).severity;
  });
  return kinds;
}

std::string shortened(const std::string& text, std::size_t longest) {
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

std::string host_list(std::vector<std::string> hosts, std::size_t most) {
  std::vector<HostName> names(hosts.size());
  std::ranges::transform(hosts, names.begin(), split_name);
  std::ranges::sort(names, {}, [](const HostName& name) {
    return std::tie(name.stem, name.number, name.digits);
  });
  std::vector<std::string> groups;
  std::size_t at = 0;
  while (at < names.size() && most > 0) {
    const std::size_t first = at;
    std::vector<std::string> ranges;
    do {
      const std::size_t start = at++;
      while (at < names.size() && follows(names[at], names[at - 1])) ++at;
      ranges.push_back(names[start].digits + (at - start > 1 ? "-" + names[at - 1].digits : ""));
    } while (--most > 0 && at < names.size() && names[at].stem == names[first].stem &&
             !names[first].digits.empty());
    groups.push_back(names[first].stem +
                     (at - first > 1 ? "[" + join(ranges, ",") + "]" : ranges.front()));
  }
  return join(groups, ",") +
         (at < names.size() ? fmt::format(" and {} more", names.size() - at) : "");
}

}  // namespace gpuseat
