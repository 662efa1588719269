#include "lease/rules/leasing.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "discovery/rules/diagnosis.hpp"
#include "placement/gpus.hpp"

namespace gpuseat {

bool is_healthy(const Device& gpu) {
  return gpu.health == Health::ok && gpu.compute_mode != ComputeMode::prohibited &&
         (!gpu.readings || !gpu.readings->is_faulty());
}

std::vector<Device> leasable_gpus(const Scan& scan, const Settings& settings) {
  if (scan.view().grant.empty()) throw Error(first_cause(scan));
  std::vector<Device> gpus = planned_peers(scan, 1, {}).gpus.grants.front();
  const auto& masks = scan.view().masks;
  std::string which = masks.empty()
                          ? "can be used here"
                          : fmt::format("can be used here, under {}={}", masks.back().variable,
                                        excerpt(masks.back().value));
  const auto keep = [&](std::string why, auto test) {
    if (std::erase_if(gpus, std::not_fn(test)) > 0) which = std::move(why);
  };
  keep("are healthy and can be used here", is_healthy);
  keep("are whole cards, and MIG slices go one to a job",
       [&](const Device& gpu) { return !gpu.mig || settings.gpus == 1; });
  keep(fmt::format("have {} GiB of memory", gib_text(settings.memory.value_or(0))),
       [&](const Device& gpu) {
         return !gpu.memory_bytes || !(gpu.memory_bytes < settings.memory);
       });
  if (std::ssize(gpus) >= settings.gpus) return gpus;
  throw Error(
      "too-few-gpus"_code,
      fmt::format("The lease is for {}, but only {} {}.",
                  counted(static_cast<std::size_t>(settings.gpus), "GPU"), gpus.size(), which),
      "Ask for less. gpuseat list shows the GPUs, and what hides any.");
}

bool has_room(const GpuUse& use, std::optional<std::uint64_t> memory_bytes) {
  // A desktop's own use is never quite accounted for.
  constexpr std::uint64_t unremarkable = std::uint64_t{1} << 30U;
  const bool shares =
      memory_bytes && use.gpu.memory_bytes && use.gpu.compute_mode != ComputeMode::exclusive;
  if (!shares) return use.users.empty() && use.unexplained_bytes <= unremarkable;
  const std::uint64_t total = use.gpu.memory_bytes.value_or(0);
  std::uint64_t taken = total - std::min(total, use.free_bytes.value_or(total));
  for (const GpuUser& user : use.users) {
    // What a job has declared and not yet allocated is kept for it.
    const std::uint64_t declared =
        user.leased ? std::min(total, user.info.memory_bytes.value_or(total)) : 0;
    taken += declared - std::min(declared, user.used_bytes.value_or(0));
  }
  return taken + memory_bytes.value_or(0) <= total;
}

std::vector<Device> choose_for_lease(const Machine& machine, std::vector<GpuUse> free,
                                     std::size_t count) {
  // Jobs that share fill the cards that are shared already, which leaves the others whole.
  const auto is_unleased = [](const GpuUse& use) {
    return std::ranges::none_of(use.users, &GpuUser::leased);
  };
  if (free.size() - static_cast<std::size_t>(std::ranges::count_if(free, is_unleased)) >= count)
    std::erase_if(free, is_unleased);
  std::vector<Device> gpus;
  for (const GpuUse& use : free) gpus.push_back(use.gpu);
  if (gpus.size() == count) return gpus;

  LinkScores scores = link_scores(machine, gpus);
  std::vector<LinkScore> ties;
  for (const auto& row : scores) ties.push_back(std::reduce(row.begin(), row.end()));
  GpuShare group{static_cast<std::size_t>(std::ranges::min_element(ties) - ties.begin())};
  if (count > 1) {
    // Among equal groups, the one that is least tied to the other free GPUs wins.
    std::vector<std::int64_t> looser;
    for (const LinkScore& tie : ties)
      looser.push_back(
          std::ranges::count_if(ties, [&](const LinkScore& other) { return other < tie; }));
    const auto above_ties = 2 * std::ssize(gpus) * static_cast<std::int64_t>(count * count);
    for (std::size_t one = 0; one < gpus.size(); ++one) {
      for (std::size_t other = 0; other < gpus.size(); ++other) {
        if (one != other)
          scores[one][other].nearness =
              scores[one][other].nearness * above_ties - looser[one] - looser[other];
      }
    }
    group.resize(count);
    std::iota(group.begin(), group.end(), 0);
    group = regroup(scores, {group}).front();
    std::ranges::sort(group);
  }
  std::vector<Device> chosen;
  for (const std::size_t at : group) chosen.push_back(gpus[at]);
  return chosen;
}

Peers peers_of_lease(const Scan& scan, const std::vector<Device>& leased, const CpuSet& pool,
                     const Settings& settings) {
  Peers peers{.ranks = {{0, 0, pool}}, .own = 0, .local_size = 1, .gpus = {{leased}}};
  if (settings.bind != Bind::none) peers.cpus.pool = settings.cpus.value_or(pool);
  // A caller that has only some of the CPUs, as a Slurm job, has those for its own GPUs.
  peers.gpus.of_all_ranks =
      peers.cpus.pool == scan.machine.cpus ? scan.view().gpus : scan.granted_gpus();
  std::erase_if(peers.gpus.of_all_ranks,
                [&](const Device& gpu) { return gpu.integrated && !leased.front().integrated; });
  // No rank owns this seat, so that every `gpuseat run` within it divides it.
  peers.exports["GPUSEAT_OWNER"] = "lease";
  return peers;
}

}  // namespace gpuseat
