// This file reports ranks that run far from their GPUs or have too few cores.
#include <algorithm>
#include <map>

#include "base/cpu_text.hpp"
#include "placement/matching.hpp"
#include "placement/review.hpp"

namespace gpuseat {
namespace {

bool is_far(const CpuSet& cpus, const CpuSet& near) {
  return !cpus.empty() && !near.empty() && !near.intersects(cpus);
}

/// Returns whether dividing the CPUs in `pool` could give every rank a core local to its GPUs.
bool has_near_cores(const CpuSet& pool, const Layout& layout, const Peers& peers,
                    const Machine& machine) {
  std::map<CpuSet, int> wanted;
  for (const Device& gpu : peers.gpus.of_all_ranks) ++wanted[gpu.near_cpus];
  if (wanted.empty()) {
    if (std::ssize(peers.ranks) != peers.local_size)
      return pool.size() * 4 > machine.cpus.size() * 3;
    for (const CpuSet& near : layout.near) ++wanted[near];
  }
  return std::ranges::all_of(wanted, [&](const auto& team) {
    return team.first.empty() || count_cores(machine, team.first & pool) >= team.second;
  });
}

/// Returns the changes to the command line that together put the ranks on CPUs near their GPUs, as
/// phrases for the user. The list is empty if no such changes are known.
std::vector<std::string> changes_for_far(const Layout& layout, const Machine& machine,
                                         const Peers& peers, const Settings& settings) {
  const LaunchFixes& launch_fixes = peers.advice.launch_fixes;
  const CpuSet& own = peers.ranks[peers.own.value_or(0)].cpus;
  if (!peers.own || settings.bind == Bind::none || settings.cpus) return {};
  // --policy nearest may load the GPUs unevenly, so advise it only if --rebind would not help.
  if (!peers.cpus.pool && peers.advice.pool_on_rebind.empty() && peers.cpus.masks.empty() &&
      !peers.gpus.chosen_by_launcher && layout.expose != Expose::all &&
      settings.policy != Policy::nearest &&
      std::ranges::any_of(layout.grants.front(),
                          [&](const Device& gpu) { return gpu.near_cpus.intersects(own); }))
    return {"use " + settings.spell("--policy", "nearest")};

  CpuSet pool = peers.cpus.pool.value_or(peers.advice.pool_on_rebind);
  for (const CpuSet& mask : peers.cpus.masks) pool |= mask;
  std::vector<std::string> changes;
  const bool frees_cpus = !peers.cpus.pool && !launch_fixes.unbind_cpus.empty();
  if (frees_cpus) changes.push_back(launch_fixes.unbind_cpus);
  if (frees_cpus || !has_near_cores(pool, layout, peers, machine)) {
    if (!launch_fixes.more_cpus.empty()) changes.push_back(launch_fixes.more_cpus);
    if (changes.empty()) return {};
  }
  if (peers.cpus.pool) return changes;
  if (peers.advice.pool_on_rebind.empty()) {
    if (!peers.gpus.chosen_by_launcher || launch_fixes.unbind_gpus.empty()) return {};
    changes.push_back(launch_fixes.unbind_gpus);
  } else if (settings.rebind) {
    if (!launch_fixes.unbind_gpus.empty()) changes.push_back(launch_fixes.unbind_gpus);
  } else if (peers.gpus.chosen_by_launcher || !frees_cpus) {
    changes.push_back("use " + settings.spell("--rebind"));
  }
  return changes;
}

/// Returns whether a lower rank probably also runs far from its GPU, and so prints the warning. It
/// assumes that the launcher assigns CPUs and GPUs in ascending order, and returns false if this
/// rank's own CPUs or GPUs contradict that.
bool earlier_rank_is_far(const Layout& layout, const Peers& peers) {
  const Peer& self = peers.ranks[peers.own.value_or(0)];
  const auto own = static_cast<std::size_t>(self.local_rank);
  std::vector<CpuSet> masks = peers.cpus.masks;
  std::vector<CpuSet> near = layout.near;
  if (!peers.gpus.of_all_ranks.empty() && !masks.empty()) {
    near.assign(masks.size(), {});
    for (std::size_t at = 0; at < peers.gpus.of_all_ranks.size(); ++at)
      near[at * near.size() / peers.gpus.of_all_ranks.size()] |=
          peers.gpus.of_all_ranks[at].near_cpus;
    if (near[own] != layout.near.front()) return false;
  } else if (masks.empty() && std::ssize(near) == peers.local_size) {
    masks = in_rising_order(near);
    if (!masks[own].intersects(self.cpus)) return false;
  } else {
    return false;
  }
  for (std::size_t rank = 0; rank < own; ++rank) {
    if (is_far(masks[rank], near[rank])) return true;
  }
  return false;
}

/// Warns if the CPUs that the launcher gave this rank lead to a shared GPU, or are all reserved.
void review_kept_cpus(Decision& decision, const Layout& layout, const Machine& machine,
                      const Peers& peers, const Settings& settings) {
  const CpuSet& own = layout.binding.shares.cpus[peers.own.value_or(0)];
  const auto warn = [&](const char* code, const std::string& message) {
    decision.plan.findings.push_back({code, Severity::warning, message,
                                      peers.advice.pool_on_rebind.empty()
                                          ? "Change the launcher's CPU binding."
                                          : as_fix({"use " + settings.spell("--rebind")})});
    decision.own_codes.emplace_back(code);
  };
  if (layout.crowded)
    warn("shared-gpu"_code,
         fmt::format("More ranks than GPUs seem to be near CPUs {}, so this rank may share its GPU "
                     "while another GPU is idle.",
                     own.to_string()));
  if (settings.given("--reserve-cpus") && settings.bind != Bind::none &&
      expand_to_whole(machine.cores, settings.reserve_cpus.value_or(CpuSet{})).intersects(own))
    warn("option-ignored"_code,
         fmt::format("{} has no effect: the launcher gave this rank only CPUs {}.",
                     settings.name_as_set("--reserve-cpus"), own.to_string()));
}

/// Adds a finding if some ranks have no CPU near their GPUs.
void review_far_cpus(Decision& decision, const Layout& layout, const Machine& machine,
                     const Peers& peers, const Settings& settings) {
  Findings& findings = decision.plan.findings;
  const auto& cpus = layout.binding.shares.cpus;
  std::vector<int> far;
  std::size_t example = 0;
  for (std::size_t rank = 0; rank < cpus.size(); ++rank) {
    if (!is_far(cpus[rank], layout.near[rank])) continue;
    if (far.empty()) example = rank;
    far.push_back(peers.ranks[rank].local_rank);
  }
  if (far.empty()) return;
  if (std::ranges::any_of(cpus, &CpuSet::empty)) decision.own_codes.emplace_back("far-cpus"_code);
  if (!layout.binding.divided && earlier_rank_is_far(layout, peers))
    decision.muted_codes.emplace_back("far-cpus"_code);
  const std::string near = layout.near[example].to_string();
  const auto changes = changes_for_far(layout, machine, peers, settings);
  findings.push_back(
      {"far-cpus"_code, changes.empty() ? Severity::note : Severity::warning,
       fmt::format("{} far from {} GPU: rank {} has CPUs {}, and its GPU is near {}.",
                   far.size() > 1 ? fmt::format("Ranks {} run", ranges_text(far))
                                  : fmt::format("Rank {} runs", far.front()),
                   far.size() > 1 ? "their" : "its", far.front(), cpus[example].to_string(), near),
       changes.empty() ? fmt::format("Give rank {} CPUs among {}.", far.front(), near)
                       : as_fix(changes)});
  if (!changes.empty() && !peers.cpus.pool && !peers.advice.pool_on_rebind.empty() &&
      peers.cpus.masks.empty() && !peers.gpus.chosen_by_launcher &&
      settings.policy != Policy::nearest)
    findings.back().fix +=
        fmt::format(" If the ranks are bound evenly around the GPUs, {} keeps their CPUs instead.",
                    settings.spell("--policy", "nearest"));
}

/// Adds a note if each rank has only the one core that its launcher gives by default.
void review_single_cores(Findings& findings, const Layout& layout, const Machine& machine,
                         const Peers& peers, const Settings& settings) {
  const std::string& advice = peers.advice.launch_fixes.more_than_one_core;
  if (advice.empty() || settings.cores_per_rank || settings.cpus ||
      count_cores(machine, layout.binding.shares.cpus[peers.own.value_or(0)]) != 1)
    return;
  findings.push_back({"one-core"_code, Severity::note,
                      "Each rank has only one core, which may be too little to keep its GPU busy.",
                      as_fix({advice})});
}

}  // namespace

void review_cpus(Decision& decision, const Layout& layout, const Scan& scan, const Peers& peers,
                 const Settings& settings) {
  Findings& findings = decision.plan.findings;
  const CoreShares& shares = layout.binding.shares;
  if (shares.shared) {
    const bool advised = !peers.advice.launch_fixes.more_cpus.empty() && !settings.cpus;
    const std::size_t cores =
        layout.binding.pool_cores -
        (peers.gpus.of_all_ranks.empty() ? static_cast<std::size_t>(shares.unused) : 0);
    findings.push_back({"shared-cores"_code, Severity::warning,
                        fmt::format("{} {} have to share {}.", ranks_dividing_pool(peers),
                                    peers.gpus.named ? "GPUs" : "ranks", counted(cores, "core")),
                        advised            ? as_fix({peers.advice.launch_fixes.more_cpus})
                        : peers.gpus.named ? "Give the job at least one core for each GPU."
                                           : "Run fewer ranks, or give the job more CPUs."});
    if (!peers.gpus.of_all_ranks.empty() && peers.ranks.front().local_rank > 0)
      decision.muted_codes.emplace_back("shared-cores"_code);
    // Skip the far-cpus warning, which would have the same cause and the same fix.
    if (advised) return;
  }
  review_kept_cpus(decision, layout, scan.machine, peers, settings);
  review_far_cpus(decision, layout, scan.machine, peers, settings);
  review_single_cores(findings, layout, scan.machine, peers, settings);
}

}  // namespace gpuseat
