// Peers, from what a launcher shows one rank.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/limits.hpp"
#include "launcher/ignored_settings.hpp"
#include "launcher/outer_seat.hpp"
#include "launcher/peers.hpp"
#include "launcher/programs.hpp"
#include "launcher/slurm.hpp"

namespace gpuseat {
namespace {

using List = Allocation::List;

std::vector<int> first_ranks(int count) {
  std::vector<int> ranks(static_cast<std::size_t>(count));
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

/// A processor's own graphics get no seat beside a card, unless a mask names them.
std::vector<Device> gpus_to_seat(const Scan& scan) {
  std::vector<Device> gpus = scan.granted_gpus();
  if (scan.view().masks.empty() && !std::ranges::all_of(gpus, &Device::integrated))
    std::erase_if(gpus, [](const Device& gpu) { return gpu.integrated; });
  return gpus;
}

std::vector<Device> gpus_in_rows(const Scan& scan, const std::vector<std::size_t>& rows) {
  std::vector<Device> gpus;
  for (const std::size_t row : rows) gpus.push_back(scan.view().gpus[row]);
  return gpus;
}

/// Scripts and Enroot's PyTorch hook copy the launcher's local rank to LOCAL_RANK for such a
/// program.
bool selects_by_local_rank(const Environment& environment, const Identity& self) {
  const Rank& rank = self.rank;
  const auto& daemon = self.process.daemon;
  const bool left_over = daemon && daemon->environment && daemon->environment->has("LOCAL_RANK");
  return rank.launcher->selects_by_local_rank ||
         (rank.launcher != &no_launcher() && rank.local_size != 1 && !left_over &&
          parse_number(environment.get("LOCAL_RANK")) == rank.local_rank);
}

/// This rank alone, with the GPUs that it may take.
Peers own_part(const Scan& scan, const Identity& self) {
  const auto outer = outer_seat(scan);
  Peers peers{.ranks = {{self.rank.local_rank, 0, self.process.cpus}},
              .own = 0,
              .local_size = self.rank.local_size,
              .gpus = {{outer.empty() ? gpus_to_seat(scan) : outer}}};
  peers.seated = !outer.empty() && owns_inherited_seat(scan.environment, self);
  if (selects_by_local_rank(scan.environment, self)) peers.gpus.default_expose = Expose::all;
  peers.cpus.memory = self.process.memory;
  peers.exports["GPUSEAT_OWNER"] = owner_of(scan.environment, self);
  if (slurm::granted_no_gpu(scan.environment) && !peers.seated &&
      !peers.gpus.grants.front().empty()) {
    peers.reporting.findings.push_back(
        {"not-granted"_code, Severity::warning,
         "This Slurm job asked for no GPU, so the ones that it sees may be another job's.",
         "Submit it with --gres=gpu:N or --gpus-per-node=N."});
  }
  return peers;
}

/// Whether a seated rank has started this process, and numbered it by hand.
bool is_worker(const Environment& environment, const Identity& self, const Settings& settings) {
  return settings.local_rank && settings.local_size &&
         !environment.get("GPUSEAT_SEAT").ends_with('?') &&
         environment.get("GPUSEAT_OWNER") == owner_of(environment, self);
}

/// Workers divide their rank's CPUs, and not its launcher's.
Allocation allocation_of_workers(const Launch& launch, const Settings& settings) {
  Allocation allocation = allocation_by_hand(launch);
  const auto outer = split(launch.scan.environment.get("GPUSEAT_SEAT"), '/');
  if (outer.size() == 2 && parse_number(outer[1]) == launch.rank.local_size) {
    allocation.findings.push_back(
        {"seat-ambiguous"_code, Severity::warning,
         fmt::format("Worker {} of {} has the numbers of the rank that starts it, so it passes for "
                     "that rank and takes its whole seat, with this worker's share.",
                     escaped(outer[0]), escaped(outer[1])),
         fmt::format("Give the workers {}, or number them by LOCAL_RANK and LOCAL_WORLD_SIZE.",
                     settings.spell("--launcher", "none"))});
  }
  return allocation;
}

/// Warns unless the user has said which ranks want a GPU, and keeps off the others' cores.
void mind_other_programs(const Launch& launch, const Settings& settings, Allocation& allocation,
                         Peers& peers) {
  const auto others = other_programs(launch);
  if (!others) return;
  if (allocation.pool != launch.process.cpus) allocation.user_binding = true;
  if (settings.gpu_ranks) return;
  const CpuSet& ranks = others->own_ranks;
  allocation.findings.push_back(
      {"mpmd"_code, Severity::warning,
       "This job runs several programs, and the GPUs are divided among the ranks of them all, also "
       "those that want none.",
       ranks.empty() ? fmt::format("Name the local ranks that want a GPU, as in {}.",
                                   settings.spell("--gpu-ranks", "0-3"))
                     : fmt::format("Give {}.", settings.spell("--gpu-ranks", ranks.to_string()))});
  // The node's first rank may be another program's.
  if (ranks.empty() || ranks.first() == launch.rank.local_rank)
    peers.reporting.own_codes.emplace_back("mpmd"_code);
}

/// Also tells the peers what holds whichever way their GPUs are learnt.
Allocation allocation_of(const Scan& scan, const Identity& self, Peers& peers,
                         const Settings& settings) {
  const Launch launch{scan, self.rank, self.process, peers.gpus.grants.front().size()};
  const bool worker = is_worker(scan.environment, self, settings);
  Allocation allocation =
      worker ? allocation_of_workers(launch, settings) : self.rank.launcher->allocation(launch);
  if (!worker) mind_other_programs(launch, settings, allocation, peers);
  if (std::ssize(allocation.cpus) == self.rank.local_size) peers.cpus.masks = allocation.cpus;
  // A job's -c also speaks of the ranks of an MPI within it, if the job has as many CPUs for each.
  const int per_task = parse_number(scan.environment.get("SLURM_CPUS_PER_TASK")).value_or(0);
  const bool fits =
      allocation.pool && per_task <= allocation.pool->size() / self.rank.local_size.value_or(1);
  if (!settings.cpus)
    peers.cpus.requested = std::max(allocation.requested_cpus, fits ? per_task : 0);
  peers.cpus.cyclic = allocation.cyclic;
  peers.gpus.disjoint = allocation.lists_disjoint;
  peers.other_nodes = self.rank.size > self.rank.local_size;
  peers.advice.launch_fixes = allocation.launch_fixes;
  peers.cpus.user_binding = allocation.user_binding;
  return allocation;
}

/// The CPUs that the node's ranks may divide, or nothing if this rank is to keep its own.
std::optional<CpuSet> pool_of(const Allocation& allocation, const Identity& self,
                              const Settings& settings, Peers& peers) {
  const auto keep = [&](const std::string& why, const std::string& fix) {
    peers.reporting.findings.push_back({"cpus-kept"_code, Severity::note,
                                        "This rank keeps the CPUs that it inherited: " + why + ".",
                                        fix});
    return std::nullopt;
  };
  if (settings.bind == Bind::none) return std::nullopt;
  if (settings.cpus) return settings.cpus;
  if (allocation.user_binding && !settings.rebind)
    return keep("the launcher was asked for that binding",
                fmt::format("Use {} to replace it.", settings.spell("--rebind")));
  if (settings.policy == Policy::nearest && peers.cpus.masks_differ() && !settings.rebind)
    return std::nullopt;
  if (allocation.pool) return allocation.pool;
  if (settings.rebind && self.process.cpuset) return self.process.cpuset;
  return keep(
      fmt::format("it can't tell which CPUs {} has for the whole job", self.rank.launcher->name),
      fmt::format("Name them with {}, or use {} to divide the whole cpuset.",
                  settings.spell("--cpus"), settings.spell("--rebind")));
}

/// Replaces this rank alone with all the node's, each with the list that its launcher made for it.
void add_listed_ranks(Peers& peers, const Allocation& allocation, const Scan& scan) {
  const Peer self = peers.ranks.front();
  peers.gpus.grants.clear();
  peers.ranks.clear();
  std::map<std::vector<std::size_t>, std::size_t> grant_of_list;
  std::set<std::size_t> rows;
  for (const auto& list : allocation.lists) {
    const auto [grant, fresh] = grant_of_list.try_emplace(list, peers.gpus.grants.size());
    if (fresh) {
      peers.gpus.grants.push_back(gpus_in_rows(scan, list));
      for (const std::size_t row : list)
        peers.gpus.complete = rows.insert(row).second && peers.gpus.complete;
    }
    const std::size_t at = peers.ranks.size();
    peers.ranks.push_back({static_cast<int>(at), grant->second,
                           peers.cpus.masks.empty() ? CpuSet{} : peers.cpus.masks[at]});
  }
  peers.own = self.local_rank;
  peers.ranks[static_cast<std::size_t>(self.local_rank)].cpus = self.cpus;
  peers.gpus.chosen_by_launcher = peers.gpus.grants.size() > 1;
}

/// Replaces this rank alone with the ranks that divide its GPUs.
void add_sharers(Peers& peers, const Allocation& allocation, const Rank& rank, const Scan& scan) {
  List list = allocation.list;
  if (rank.given || rank.local_size == 1) list = List::every_rank;
  // Ranks that are numbered by hand are often given their masks by hand too.
  peers.reporting.own_mask = rank.given || list == List::this_rank || list == List::unknown;
  if (!rank.local_size && list != List::this_rank) list = List::unknown;
  peers.gpus.complete = list == List::every_rank || list == List::some_ranks;
  peers.gpus.open_ended = list == List::unknown;
  peers.gpus.chosen_by_launcher = list == List::this_rank || list == List::some_ranks;
  if (list == List::this_rank) {
    peers.gpus.of_all_ranks = gpus_in_rows(scan, allocation.assigned);
    return;
  }

  const Peer self = peers.ranks.front();
  peers.ranks.clear();
  for (const int number : list == List::some_ranks
                              ? allocation.sharers
                              : first_ranks(peers.gpus.open_ended ? rank.local_rank + 1
                                                                  : rank.local_size.value_or(1))) {
    const auto at = static_cast<std::size_t>(number);
    if (number == rank.local_rank) peers.own = peers.ranks.size();
    peers.ranks.push_back(number == rank.local_rank
                              ? self
                              : Peer{number, 0,
                                     at < allocation.cpus.size() && peers.gpus.complete
                                         ? allocation.cpus[at]
                                         : CpuSet{}});
  }
}

}  // namespace

Peers planned_peers(const Scan& scan, int ranks, const CpuSet& pool) {
  if (ranks < 1 || ranks > limits::local_ranks) {
    throw usage_error(fmt::format("A node can't have {} ranks.", ranks),
                      fmt::format("Give a number of ranks from 1 to {}.", limits::local_ranks));
  }
  Peers peers{.ranks = {}, .local_size = ranks, .gpus = {{gpus_to_seat(scan)}}, .cpus = {pool}};
  for (const int rank : first_ranks(ranks)) peers.ranks.push_back({rank});
  return peers;
}

Peers peers_from_launcher(const Scan& scan, const Identity& self, const Settings& settings) {
  Peers peers = own_part(scan, self);
  if (peers.seated) append(peers.reporting.findings, ignored_in_kept_seat(settings));
  if (peers.gpus.grants.front().empty() || owns_inherited_seat(scan.environment, self)) {
    // If the mask has changed since this rank was seated, all that it now sees is its own.
    peers.gpus.complete = false;
    peers.reporting.own_mask = !peers.seated;
    return peers;
  }
  const Allocation allocation = allocation_of(scan, self, peers, settings);
  append(peers.reporting.findings, allocation.findings);
  if (allocation.lists.empty()) {
    add_sharers(peers, allocation, self.rank, scan);
  } else {
    add_listed_ranks(peers, allocation, scan);
  }
  // Only ranks that know every rank's GPUs can work out each other's cores.
  if (!peers.gpus.of_all_ranks.empty() ||
      (!peers.gpus.open_ended && std::ssize(peers.ranks) == self.rank.local_size &&
       (peers.gpus.complete || peers.gpus.chosen_by_launcher))) {
    peers.advice.pool_on_rebind = allocation.pool.value_or(CpuSet{});
    // A launcher that chose both a rank's GPUs and its CPUs is overruled only on request.
    const bool chose_both = (peers.gpus.grants.size() > 1 || !peers.gpus.of_all_ranks.empty()) &&
                            allocation.pool != self.process.cpus;
    if (!chose_both || settings.rebind || settings.cpus)
      peers.cpus.pool = pool_of(allocation, self, settings, peers);
  }
  const auto pinning = self.rank.launcher->pinning_variable;
  if (peers.cpus.pool && !pinning.empty() && !scan.environment.has(pinning))
    peers.exports[std::string(pinning)] = "0";
  append(peers.reporting.findings, ignored_among(peers, settings));
  return peers;
}

std::pair<Offer, Peers> make_offer(const Scan& scan, const Identity& self,
                                   const Settings& settings) {
  Peers peers = own_part(scan, self);
  Offer offer{peers.gpus.grants.front(), self.process.cpus, {}};
  if (peers.seated) append(peers.reporting.findings, ignored_in_kept_seat(settings));
  if (!owns_inherited_seat(scan.environment, self)) {
    const Allocation allocation = allocation_of(scan, self, peers, settings);
    // The offers will tell what the launcher did not.
    std::ranges::copy_if(allocation.findings, std::back_inserter(peers.reporting.findings),
                         [](const Finding& each) { return each.code != "view-unknown"_code; });
    offer.pool = pool_of(allocation, self, settings, peers).value_or(CpuSet{});
  }
  return {offer, peers};
}

}  // namespace gpuseat
