#include "audit/rules/rules.hpp"

#include <algorithm>
#include <set>

#include "base/cpu_text.hpp"
#include "base/text.hpp"
#include "launcher/scheduler.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

constexpr const char* seat_fix = "Start the program through gpuseat: LAUNCHER gpuseat run PROGRAM";

template <typename Item, typename Test>
Positions positions_where(const std::vector<Item>& items, Test test) {
  Positions places;
  for (std::size_t at = 0; at < items.size(); ++at) {
    if (test(items[at])) places.push_back(at);
  }
  return places;
}

/// "On n1, ranks 0-3".
std::string subject_of(const JobNode& node, const Positions& ranks) {
  std::vector<int> numbers;
  for (const std::size_t at : ranks) numbers.push_back(node.ranks[at].number());
  std::ranges::sort(numbers);
  return fmt::format("On {}, rank{} {}", node.host, ranks.size() > 1 ? "s" : "",
                     ranges_text(numbers));
}

const char* verb(const Positions& subjects, const char* singular, const char* plural) {
  return subjects.size() == 1 ? singular : plural;
}

std::vector<Positions> ranks_on_gpus(const JobNode& node) {
  std::vector<Positions> ranks(node.gpus.size());
  for (std::size_t at = 0; at < node.ranks.size(); ++at) {
    for (const std::size_t gpu : node.ranks[at].seat->gpus) ranks[gpu].push_back(at);
  }
  return ranks;
}

struct Idle {
  Positions named;
  std::size_t count = 0;
};

/// Nothing is known to be idle while a rank is missing, or may choose it.
Idle idle_gpus(const JobNode& node) {
  if (std::cmp_less(node.ranks.size(), node.local_size.value_or(0))) return {};
  std::vector<std::string> used = node.taken;
  for (const JobRank& rank : node.ranks) {
    for (const std::size_t gpu : rank.seat->gpus.empty() ? rank.seat->visible : rank.seat->gpus)
      used.push_back(node.gpus[gpu].slot->id);
  }
  const Positions named = positions_where(node.gpus, [&](const Card& card) {
    const Gpu& gpu = *card.slot;
    // A card is in use if one of its tiles is.
    return std::ranges::none_of(used, [&](const std::string& id) {
      return id == gpu.id || id.starts_with(gpu.id + "/") || gpu.id.starts_with(id + "/");
    });
  });
  return {named, named.size() + node.grant_size - std::min(node.grant_size, node.gpus.size())};
}

std::optional<Verdict> shared_gpus(const JobNode& node) {
  const auto ranks = ranks_on_gpus(node);
  const Positions shared =
      positions_where(ranks, [](const Positions& sitters) { return sitters.size() > 1; });
  if (shared.empty()) return std::nullopt;
  const auto fullest = std::ranges::max_element(ranks, {}, &Positions::size);
  std::size_t fewest = fullest->size();
  for (const Positions& sitters : ranks)
    fewest = sitters.empty() ? fewest : std::min(fewest, sitters.size());
  const std::string sharing_summary =
      fmt::format("{} share {}", subject_of(node, *fullest),
                  card_name(node.gpus[static_cast<std::size_t>(fullest - ranks.begin())].gpu()));
  Finding finding{"shared-gpu"_code, Severity::note,
                  sharing_summary + "; the GPUs are shared evenly."};
  if (traits_of(node.gpus[shared.front()].slot->vendor).mps != nullptr &&
      !node.ranks[fullest->front()].seat->mps)
    finding.fix =
        "Unless the site runs MPS, they take turns. To run their kernels side by side: gpuseat run "
        "--mps";
  if (const std::size_t idle = idle_gpus(node).count; idle > 0) {
    finding = {"shared-gpu"_code, Severity::error,
               fmt::format("{}, while {} idle.", sharing_summary,
                           counted(idle, "granted GPU") + (idle == 1 ? " is" : " are")),
               seat_fix};
  } else if (fullest->size() > fewest + 1) {
    finding = {
        "shared-gpu"_code, Severity::warning,
        fmt::format("{}, while another GPU has {}.", sharing_summary, counted(fewest, "rank")),
        seat_fix};
  }
  return Verdict{finding, shared};
}

std::optional<Verdict> idleness(const JobNode& node) {
  const auto [idle, count] = idle_gpus(node);
  if (count == 0) return std::nullopt;
  return Verdict{
      {"idle-gpu"_code, node.size == 1 ? Severity::note : Severity::warning,
       fmt::format("On {}, no rank uses {} of the job's {}{}{}.", node.host, count,
                   counted(std::max(node.gpus.size(), node.grant_size), "GPU"),
                   idle.empty() ? "" : ": ",
                   join(idle, ", ",
                        [&](std::size_t gpu) { return describe(node.gpus[gpu].gpu()).substr(4); })),
       "Seat the ranks with gpuseat run, start more of them, or ask for fewer GPUs."},
      idle};
}

std::optional<Verdict> unseated_ranks(const JobNode& node) {
  std::vector<int> claims(node.gpus.size());
  for (const JobRank& rank : node.ranks) {
    if (rank.seat->failed) continue;
    for (const std::size_t gpu : rank.seat->gpus.empty() ? rank.seat->visible : rank.seat->gpus)
      ++claims[gpu];
  }
  const Positions loose = positions_where(node.ranks, [&](const JobRank& rank) {
    return rank.seat->gpus.empty() && !rank.seat->failed &&
           std::ranges::any_of(rank.seat->visible,
                               [&](std::size_t gpu) { return claims[gpu] > 1; });
  });
  if (loose.empty()) return std::nullopt;
  return Verdict{{"unseated"_code, Severity::warning,
                  fmt::format("{} {} {} that other ranks see too, and may collide on one.",
                              subject_of(node, loose), verb(loose, "sees", "each see"),
                              counted(node.ranks[loose.front()].seat->visible.size(), "GPU")),
                  std::string(seat_fix) + "\nIf the program chooses by itself, check its choice "
                                          "while it runs: gpuseat audit --live"},
                 {},
                 loose};
}

std::optional<Verdict> ranks_without_gpu(const JobNode& node) {
  const Positions blind = positions_where(node.ranks, [](const JobRank& rank) {
    return rank.seat->wants_gpu && !rank.seat->failed && rank.seat->gpus.empty() &&
           rank.seat->visible.empty();
  });
  if (blind.empty()) return std::nullopt;
  const Findings& why = node.ranks[blind.front()].seat->findings;
  return Verdict{{"no-device"_code, Severity::warning,
                  std::string(trim(fmt::format("{} {} no GPU. {}", subject_of(node, blind),
                                               verb(blind, "sees", "see"),
                                               why.empty() ? "" : why.front().message))),
                  "Start gpuseat doctor as the job was started."},
                 {},
                 blind};
}

CpuSet cpus_near(const JobNode& node, const JobRank& rank) {
  CpuSet near;
  for (const std::size_t gpu : rank.seat->gpus) near |= node.gpus[gpu].slot->near_cpus;
  return near;
}

/// Only the rank itself could see which of its launcher's flags was at fault.
std::string binding_fix(const JobRank& rank, std::string_view code) {
  const auto own = std::ranges::find(rank.seat->findings, code, &Finding::code);
  return own != rank.seat->findings.end()
             ? own->fix
             : "Start the program through gpuseat run, with no --bind none. It binds the ranks, or "
               "names the launcher's flag that prevents that.";
}

std::optional<Verdict> far_memory(const JobNode& node) {
  const Positions far = positions_where(
      node.ranks, [](const JobRank& rank) { return !rank.seat->far_memory.empty(); });
  if (far.empty()) return std::nullopt;
  const JobRank& first = node.ranks[far.front()];
  return Verdict{{"far-memory"_code, Severity::warning,
                  fmt::format("{} {} far memory: rank {} has CPUs {}, and the memory policy {}.",
                              subject_of(node, far), verb(far, "has", "have"), first.number(),
                              first.seat->cpus.to_string(), escaped(first.seat->far_memory)),
                  "Leave out the launcher's memory binding, or replace it: gpuseat run --bind "
                  "cpu+mem PROGRAM"},
                 {},
                 far};
}

std::optional<Verdict> far_cpus(const JobNode& node) {
  const Positions far = positions_where(node.ranks, [&](const JobRank& rank) {
    const CpuSet near = cpus_near(node, rank);
    return !near.empty() && !rank.seat->cpus.empty() && !near.intersects(rank.seat->cpus);
  });
  if (far.empty()) return std::nullopt;
  const JobRank& first = node.ranks[far.front()];
  return Verdict{{"far-cpus"_code, Severity::warning,
                  fmt::format("{} {} far from {} GPU: rank {} has CPUs {}, and its GPU is near {}.",
                              subject_of(node, far), verb(far, "runs", "run"),
                              verb(far, "its", "their"), first.number(),
                              first.seat->cpus.to_string(), cpus_near(node, first).to_string()),
                  binding_fix(first, "far-cpus"_code)},
                 {},
                 far};
}

/// The ranks that have fewer cores between them than their number, and the first such group.
std::optional<Verdict> crowded_cores(const JobNode& node, const Positions& floating) {
  std::map<CpuSet, Positions> alike;
  for (const std::size_t at : floating) alike[node.ranks[at].seat->cores].push_back(at);
  std::optional<Verdict> verdict;
  std::set<std::size_t> crowded;
  for (const std::size_t first : floating) {
    const JobRank& rank = node.ranks[first];
    if (alike[rank.seat->cores].front() != first) continue;
    Positions confined;
    for (const auto& [cores, ranks] : alike) {
      if (rank.seat->cores.includes(cores))
        confined.insert(confined.end(), ranks.begin(), ranks.end());
    }
    if (std::cmp_less_equal(confined.size(), rank.seat->cores.size())) continue;
    crowded.insert(confined.begin(), confined.end());
    if (verdict) continue;
    verdict =
        Verdict{{"shared-cores"_code, Severity::warning,
                 fmt::format("{} have only {} between them (CPUs {}).", subject_of(node, confined),
                             counted(static_cast<std::size_t>(rank.seat->cores.size()), "core"),
                             rank.seat->cpus.to_string()),
                 binding_fix(rank, "shared-cores"_code)}};
  }
  if (verdict) verdict->ranks.assign(crowded.begin(), crowded.end());
  return verdict;
}

std::optional<Verdict> shared_cores(const JobNode& node) {
  CpuSet used;
  CpuSet shared;
  for (const JobRank& rank : node.ranks) {
    if (rank.seat->failed) continue;
    shared |= used & rank.seat->cores;
    used |= rank.seat->cores;
  }
  const Positions floating = positions_where(
      node.ranks, [&](const JobRank& rank) { return shared.intersects(rank.seat->cores); });
  if (auto crowded = crowded_cores(node, floating)) return crowded;
  if (floating.empty()) return std::nullopt;
  return Verdict{{"shared-cores"_code, Severity::note,
                  subject_of(node, floating) + " have enough cores, but none of their own.",
                  "Bind them, with the launcher or with gpuseat run."},
                 {},
                 floating};
}

std::optional<Verdict> excess_threads(const JobNode& node) {
  const Positions crowded = positions_where(node.ranks, [](const JobRank& rank) {
    return !rank.seat->cpus.empty() && rank.seat->threads > rank.seat->cpus.size();
  });
  if (crowded.empty()) return std::nullopt;
  const JobRank& first = node.ranks[crowded.front()];
  return Verdict{
      {"too-many-threads"_code, Severity::warning,
       fmt::format(
           "{} {} more OpenMP threads than CPUs: rank {} has OMP_NUM_THREADS={} on {} ({}).",
           subject_of(node, crowded), verb(crowded, "has", "have"), first.number(),
           first.seat->threads, counted(static_cast<std::size_t>(first.seat->cpus.size()), "CPU"),
           first.seat->cpus.to_string()),
       "Ask the launcher for that many CPUs a rank, or unset OMP_NUM_THREADS and use gpuseat run "
       "--omp."},
      {},
      crowded};
}

std::optional<Verdict> hidden_peers(const JobNode& node) {
  const auto ranks = ranks_on_gpus(node);
  const Positions cut_off = positions_where(node.ranks, [&](const JobRank& rank) {
    return std::ranges::any_of(rank.seat->barred, [&](const std::string& id) {
      const auto gpu =
          std::ranges::find_if(node.gpus, [&](const Card& card) { return card.slot->id == id; });
      return gpu != node.gpus.end() &&
             !ranks[static_cast<std::size_t>(gpu - node.gpus.begin())].empty();
    });
  });
  if (cut_off.empty()) return std::nullopt;
  return Verdict{{"peers-hidden"_code, Severity::warning,
                  fmt::format("{} can't open the other ranks' GPUs. A cgroup or container hides "
                              "them, which can break IPC between ranks.",
                              subject_of(node, cut_off)),
                  scheduler.hidden_peers_fix},
                 {},
                 cut_off};
}

std::optional<Verdict> stray_contexts(const JobNode& node) {
  const Positions strays =
      positions_where(node.ranks, [](const JobRank& rank) { return !rank.seat->stray.empty(); });
  const Positions gpus = positions_where(node.gpus, [&](const Card& card) {
    return std::ranges::any_of(strays, [&](std::size_t at) {
      return std::ranges::count(node.ranks[at].seat->stray, card.slot->id) > 0;
    });
  });
  if (gpus.empty()) return std::nullopt;
  return Verdict{
      {"stray-context"_code, Severity::warning,
       fmt::format(
           "{} also {} a context on another rank's GPU: {}.", subject_of(node, strays),
           verb(strays, "holds", "hold"),
           join(gpus, ", ", [&](std::size_t gpu) { return card_name(node.gpus[gpu].gpu()); })),
       "Select the device before the first GPU call, or hide the others: gpuseat run --expose own "
       "PROGRAM"},
      gpus,
      strays};
}

}  // namespace

std::span<const NodeRule> node_rules() {
  static constexpr std::array rules{
      shared_gpus, idleness,     unseated_ranks, ranks_without_gpu, far_cpus,
      far_memory,  shared_cores, hidden_peers,   stray_contexts,    excess_threads};
  return rules;
}

}  // namespace gpuseat
