// These audit rules examine which GPUs the ranks of one node have.
#include <algorithm>
#include <set>

#include "audit/rules/node_rules.hpp"
#include "launcher/scheduler.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

constexpr const char* seat_fix = "Start the program through gpuseat: LAUNCHER gpuseat run PROGRAM";

/// Returns the GPUs that a rank is taken to use. One that has no GPU of its own may use any that it
/// sees.
const Positions& possible_gpus(const JobRank& rank) {
  return rank.seat->gpus.empty() ? rank.seat->visible : rank.seat->gpus;
}

std::vector<Positions> ranks_on_gpus(const JobNode& node) {
  std::vector<Positions> ranks(node.gpus.size());
  for (std::size_t at = 0; at < node.ranks.size(); ++at) {
    if (stayed_on_cpu(node.ranks[at])) continue;
    for (const std::size_t gpu : node.ranks[at].seat->gpus) ranks[gpu].push_back(at);
  }
  return ranks;
}

/// IdleGpus lists the idle GPUs that could be identified. `count` also includes the GPUs that the
/// scheduler granted but no rank could identify.
struct IdleGpus {
  Positions named;
  std::size_t count = 0;
};

/// Returns the job's GPUs on `node` that no rank uses. A rank with no GPU of its own counts as
/// using every GPU that it sees. Returns no GPUs if the record of one of the node's ranks is
/// missing.
IdleGpus idle_gpus(const JobNode& node) {
  if (lacks_ranks(node)) return {};
  std::vector<std::string> used = node.taken;
  for (const JobRank& rank : node.ranks) {
    if (rank.seat->gpus.empty() && stayed_on_cpu(rank)) continue;
    for (const std::size_t gpu : possible_gpus(rank)) used.push_back(node.gpus[gpu].slot->id);
  }
  const Positions named = positions_where(node.gpus, [&](const Card& card) {
    const Gpu& gpu = *card.slot;
    // A whole card counts as used if one of its tiles is used, and the reverse. A tile's id is its
    // card's id followed by "/" and a suffix.
    return std::ranges::none_of(used, [&](const std::string& id) {
      return id == gpu.id || id.starts_with(gpu.id + "/") || gpu.id.starts_with(id + "/");
    });
  });
  return {named, named.size() + node.grant_size - std::min(node.grant_size, node.gpus.size())};
}

}  // namespace

std::optional<NodeFinding> shared_gpus(const JobNode& node) {
  const auto ranks = ranks_on_gpus(node);
  const Positions shared =
      positions_where(ranks, [](const Positions& users) { return users.size() > 1; });
  if (shared.empty()) return std::nullopt;
  const auto fullest = std::ranges::max_element(ranks, {}, &Positions::size);
  std::size_t fewest = fullest->size();
  for (const Positions& users : ranks)
    fewest = users.empty() ? fewest : std::min(fewest, users.size());
  const std::string sharing_summary =
      fmt::format("{} share {}", ranks_phrase(node, *fullest),
                  card_name(node.gpus[static_cast<std::size_t>(fullest - ranks.begin())].gpu()));
  Finding finding{"shared-gpu"_code, Severity::note,
                  sharing_summary + "; the GPUs are shared evenly."};
  if (traits_of(node.gpus[shared.front()].slot->vendor).mps != nullptr &&
      !node.ranks[fullest->front()].seat->mps)
    finding.fix =
        "Ranks that share a GPU take turns on it, unless the site runs MPS. To run their kernels "
        "concurrently, use: gpuseat run --mps";
  const char* fix = is_seated_and_observed(node)
                        ? "Have each rank keep to the GPU that it was given: remove the code that "
                          "sets a mask or selects a fixed device."
                        : seat_fix;
  if (const std::size_t idle = idle_gpus(node).count; idle > 0) {
    finding = {"shared-gpu"_code, Severity::error,
               fmt::format("{}, while {} idle.", sharing_summary,
                           counted(idle, "granted GPU") + (idle == 1 ? " is" : " are")),
               fix};
  } else if (fullest->size() > fewest + 1) {
    finding = {
        "shared-gpu"_code, Severity::warning,
        fmt::format("{}, while another GPU has {}.", sharing_summary, counted(fewest, "rank")),
        fix};
  }
  if (shared.size() > 1)
    finding.message += fmt::format(" In all, {} of the node's GPUs are shared.", shared.size());
  return NodeFinding{finding, shared};
}

std::optional<NodeFinding> unused_gpus(const JobNode& node) {
  const auto [idle, count] = idle_gpus(node);
  // A rank that left its own GPU unused has reported that itself.
  const auto was_given = [&](std::size_t gpu) {
    return std::ranges::any_of(node.ranks, [&](const JobRank& rank) {
      return std::ranges::count(rank.seat->given, gpu) > 0;
    });
  };
  if (std::cmp_equal(std::ranges::count_if(idle, was_given), count) ||
      std::ranges::all_of(node.ranks, stayed_on_cpu))
    return std::nullopt;
  return NodeFinding{
      {"idle-gpu"_code, node.size == 1 ? Severity::note : Severity::warning,
       fmt::format("On {}, no rank uses {} of the job's {}{}{}.", node.host, count,
                   counted(std::max(node.gpus.size(), node.grant_size), "GPU"),
                   idle.empty() ? "" : ": ",
                   join(idle, ", ",
                        [&](std::size_t gpu) { return describe(node.gpus[gpu].gpu()).substr(4); })),
       is_seated_and_observed(node)
           ? "Start more ranks, or request fewer GPUs."
           : "Start the ranks through gpuseat run, start more ranks, or request fewer GPUs."},
      idle};
}

std::optional<NodeFinding> unseated_ranks(const JobNode& node) {
  std::vector<int> claims(node.gpus.size());
  for (const JobRank& rank : node.ranks) {
    if (rank.seat->failed) continue;
    for (const std::size_t gpu : possible_gpus(rank)) ++claims[gpu];
  }
  const Positions unseated = positions_where(node.ranks, [&](const JobRank& rank) {
    return rank.seat->gpus.empty() && !rank.seat->failed && !stayed_on_cpu(rank) &&
           std::ranges::any_of(rank.seat->visible,
                               [&](std::size_t gpu) { return claims[gpu] > 1; });
  });
  if (unseated.empty()) return std::nullopt;
  return rank_warning(
      unseated, "unseated"_code,
      fmt::format("{} {} {} that other ranks see too, so several may use the same GPU.",
                  ranks_phrase(node, unseated), verb(unseated, "sees", "each see"),
                  counted(node.ranks[unseated.front()].seat->visible.size(), "GPU")),
      std::string(seat_fix) +
          "\nIf the program selects its own GPU, check its choice while it runs: gpuseat audit "
          "--live");
}

std::optional<NodeFinding> ranks_without_gpu(const JobNode& node) {
  const Positions without_gpu = positions_where(node.ranks, [](const JobRank& rank) {
    return rank.seat->wants_gpu && !rank.seat->failed && rank.seat->gpus.empty() &&
           rank.seat->visible.empty();
  });
  if (without_gpu.empty()) return std::nullopt;
  const Findings& why = node.ranks[without_gpu.front()].seat->findings;
  return rank_warning(
      without_gpu, "no-device"_code,
      std::string(trim(fmt::format("{} {} no GPU. {}", ranks_phrase(node, without_gpu),
                                   verb(without_gpu, "sees", "see"),
                                   why.empty() ? "" : why.front().message))),
      "Run gpuseat doctor with the same launcher and flags as the job.");
}

std::optional<NodeFinding> hidden_peers(const JobNode& node) {
  std::set<std::string> used;
  for (const JobRank& rank : node.ranks) {
    for (const std::size_t gpu : rank.seat->gpus) used.insert(node.gpus[gpu].slot->id);
  }
  const Positions isolated = positions_where(node.ranks, [&](const JobRank& rank) {
    return std::ranges::any_of(rank.seat->barred,
                               [&](const auto& id) { return used.contains(id); });
  });
  if (isolated.empty()) return std::nullopt;
  return rank_warning(isolated, "peers-hidden"_code,
                      fmt::format("{} can't open the other ranks' GPUs. A cgroup or container "
                                  "hides those GPUs, which can break IPC between ranks.",
                                  ranks_phrase(node, isolated)),
                      scheduler.hidden_peers_fix);
}

std::optional<NodeFinding> stray_contexts(const JobNode& node) {
  const Positions strays =
      positions_where(node.ranks, [](const JobRank& rank) { return !rank.seat->stray.empty(); });
  const Positions gpus = positions_where(node.gpus, [&](const Card& card) {
    return std::ranges::any_of(strays, [&](std::size_t at) {
      return std::ranges::count(node.ranks[at].seat->stray, card.slot->id) > 0;
    });
  });
  if (gpus.empty()) return std::nullopt;
  return NodeFinding{
      {"stray-context"_code, Severity::warning,
       fmt::format(
           "{} also {} a context on another rank's GPU: {}.", ranks_phrase(node, strays),
           verb(strays, "holds", "hold"),
           join(gpus, ", ", [&](std::size_t gpu) { return card_name(node.gpus[gpu].gpu()); })),
       "Select the device before the first GPU call, or hide the other ranks' GPUs: gpuseat run "
       "--expose own PROGRAM"},
      gpus,
      strays};
}

}  // namespace gpuseat
