// This file infers a node's ranks, with their GPUs and CPUs, from what the launcher shows one rank.
#include <algorithm>
#include <map>
#include <set>

#include "base/limits.hpp"
#include "launcher/ignored_settings.hpp"
#include "launcher/mpmd.hpp"
#include "launcher/named_gpu.hpp"
#include "launcher/outer_seat.hpp"
#include "launcher/peers.hpp"
#include "launcher/scheduler.hpp"

namespace gpuseat {
namespace {

using List = Allocation::List;

/// Returns the GPUs to divide among the ranks. Integrated GPUs are left out if there is a discrete
/// one, unless a mask variable (such as HIP_VISIBLE_DEVICES) selects the GPUs.
std::vector<Device> gpus_to_seat(const Scan& scan) {
  std::vector<Device> gpus = scan.granted_gpus();
  if (scan.view().masks.empty() && !std::ranges::all_of(gpus, &Device::integrated))
    std::erase_if(gpus, [](const Device& gpu) { return gpu.integrated; });
  return gpus;
}

/// Returns whether the program is expected to see all GPUs and select one by its local rank, as
/// PyTorch programs do. Wrapper scripts and Enroot's PyTorch hook copy the launcher's local rank to
/// LOCAL_RANK for such a program, so a matching LOCAL_RANK counts too.
bool selects_by_local_rank(const Environment& environment, const Identity& self) {
  const Rank& rank = self.rank;
  const auto& daemon = self.process.daemon;
  const bool stale = daemon && daemon->environment && daemon->environment->has("LOCAL_RANK");
  return rank.launcher->selects_by_local_rank ||
         (rank.launcher != &no_launcher() && rank.local_size != 1 && !stale &&
          parse_number(environment.get("LOCAL_RANK")) == rank.local_rank);
}

/// Returns a Peers that lists only this rank, with the GPUs that it may use.
Peers this_rank_only(const Scan& scan, const Identity& self, const Settings& settings) {
  const auto outer = outer_seat(scan);
  Peers peers{.ranks = {{self.rank.local_rank, 0, self.process.cpus}},
              .own = 0,
              .local_size = self.rank.local_size,
              .gpus = {{outer.empty() ? gpus_to_seat(scan) : outer}}};
  peers.seated = !outer.empty() && owns_inherited_seat(scan.environment, self);
  if (!settings.on_gpu.empty() && !scan.view().grant.empty()) {
    const Device gpu = find_named_gpu(scan, settings);
    peers.seated = peers.seated && outer.size() == 1 && outer.front().id == gpu.id;
    peers.gpus = {.grants = {{gpu}}, .named = true};
    append(peers.reporting.findings, ignored_on_named_gpu(settings));
  }
  if (peers.seated) append(peers.reporting.findings, ignored_in_kept_seat(settings));
  if (selects_by_local_rank(scan.environment, self)) peers.gpus.default_expose = Expose::all;
  peers.cpus.memory = self.process.memory;
  peers.exports["GPUSEAT_OWNER"] = seat_owner_id(scan.environment, self);
  if (const auto name = self.rank.launcher->description_variable; scan.environment.has(name))
    peers.exports[std::string(name)] = scan.environment.get(name);
  if (!peers.seated && !peers.gpus.named && !peers.gpus.grants.front().empty())
    append(peers.reporting.findings, check_grant(scan, peers.gpus.grants.front()));
  if (!self.process.lost_launcher.empty()) {
    peers.reporting.findings.push_back(
        {"local-rank-unknown"_code, Severity::warning,
         fmt::format("{} started this process, but its variables have been removed. Every rank "
                     "therefore counts as rank 0 of 1, and may take the same GPUs.",
                     escaped(self.process.lost_launcher)),
         fmt::format("Keep the launcher's variables, by leaving out env -i or --cleanenv, or give "
                     "{} and {}.",
                     settings.spell("--local-rank"), settings.spell("--local-size"))});
  }
  return peers;
}

/// Returns whether this process is a worker: a child of a rank that already has its GPUs from
/// gpuseat, which that rank numbered with --local-rank and --local-size.
bool is_worker(const Environment& environment, const Identity& self, const Settings& settings) {
  return settings.local_rank && settings.local_size &&
         !environment.get("GPUSEAT_SEAT").ends_with('?') &&
         environment.get("GPUSEAT_OWNER") == seat_owner_id(environment, self);
}

/// Returns the allocation of the worker processes that one rank has started. They divide that
/// rank's CPUs, and not all the CPUs of the launcher.
Allocation allocation_of_workers(const Launch& launch, const Settings& settings) {
  Allocation allocation = allocation_by_hand(launch);
  const auto outer = split(launch.scan.environment.get("GPUSEAT_SEAT"), '/');
  if (outer.size() == 2 && parse_number(outer[1]) == launch.rank.local_size) {
    allocation.findings.push_back(
        {"seat-ambiguous"_code, Severity::warning,
         fmt::format("Worker {} of {} has the same local rank and size as its parent rank, so it "
                     "is mistaken for that rank and takes all its GPUs, including this worker's.",
                     escaped(outer[0]), escaped(outer[1])),
         fmt::format("Give the workers {}, or number them by LOCAL_RANK and LOCAL_WORLD_SIZE.",
                     settings.spell("--launcher", "none"))});
  }
  return allocation;
}

/// Handles an MPMD job, in which some ranks may not run through gpuseat. Keeps this rank's CPU
/// binding, so that it stays off the other programs' cores, and warns unless --gpu-ranks is set.
void handle_mpmd(const Launch& launch, const Settings& settings, Allocation& allocation,
                 Peers& peers) {
  const auto mpmd = find_mpmd(launch);
  if (!mpmd) return;
  if (allocation.pool != launch.process.cpus) allocation.user_binding = true;
  if (settings.gpu_ranks || mpmd->seems_alone) return;
  allocation.findings.push_back(
      {"mpmd"_code, Severity::warning,
       "This job runs several programs, and the GPUs are divided among the ranks of all of them, "
       "including ranks that need no GPU.",
       mpmd->wrapped.empty()
           ? fmt::format("Name the local ranks that need a GPU, as in {}.",
                         settings.spell("--gpu-ranks", "0-3"))
           : fmt::format("Give {}.", settings.spell("--gpu-ranks", mpmd->wrapped.to_string()))});
  // The node's first rank usually prints warnings, but in an MPMD job it may not run gpuseat.
  if (mpmd->reporter == launch.rank.local_rank) peers.reporting.own_codes.emplace_back("mpmd"_code);
}

/// Returns what the launcher gave the node's ranks. Also fills in the members of `peers` that are
/// the same whether the ranks' GPUs are inferred from the launcher or exchanged over MPI.
Allocation allocation_of(const Scan& scan, const Identity& self, Peers& peers,
                         const Settings& settings) {
  const Launch launch{scan, self.rank, self.process, peers.gpus.grants.front().size()};
  const bool worker = is_worker(scan.environment, self, settings);
  Allocation allocation =
      worker ? allocation_of_workers(launch, settings) : self.rank.launcher->allocation(launch);
  if (!worker) handle_mpmd(launch, settings, allocation, peers);
  if (std::ssize(allocation.cpus) == self.rank.local_size) peers.cpus.masks = allocation.cpus;
  // Slurm's --cpus-per-task also applies to the ranks of an MPI launcher inside the Slurm job, if
  // the job has that many CPUs for each rank.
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

/// Returns the CPUs that the node's ranks may divide, or nothing if this rank must keep its own.
std::optional<CpuSet> pool_of(const Allocation& allocation, const Identity& self,
                              const Settings& settings, Peers& peers) {
  const auto keep = [&](const std::string& why, const std::string& fix) {
    peers.reporting.findings.push_back({"cpus-kept"_code, Severity::note,
                                        "This rank keeps its inherited CPUs: " + why + ".", fix});
    return std::nullopt;
  };
  if (settings.bind == Bind::none) return std::nullopt;
  if (settings.cpus) return settings.cpus;
  if (allocation.user_binding && !settings.rebind)
    return keep("that binding was requested from the launcher",
                fmt::format("Use {} to replace the binding.", settings.spell("--rebind")));
  if (settings.policy == Policy::nearest && peers.cpus.masks_differ() && !settings.rebind)
    return std::nullopt;
  if (allocation.pool) return allocation.pool;
  if (settings.rebind && self.process.cpuset) return self.process.cpuset;
  return keep(fmt::format("{} does not report the whole job's CPUs", self.rank.launcher->name),
              fmt::format("Name the job's CPUs with {}, or use {} to divide the whole cpuset.",
                          settings.spell("--cpus"), settings.spell("--rebind")));
}

/// Replaces the single entry of `peers.ranks` with all the node's ranks, each with the list of GPUs
/// that the launcher gave it.
void add_listed_ranks(Peers& peers, const Allocation& allocation, const Scan& scan) {
  const Peer self = peers.ranks.front();
  peers.gpus.grants.clear();
  peers.ranks.clear();
  std::map<std::vector<std::size_t>, std::size_t> grant_of_list;
  std::set<std::size_t> rows;
  for (const auto& list : allocation.lists) {
    const auto [grant, inserted] = grant_of_list.try_emplace(list, peers.gpus.grants.size());
    if (inserted) {
      auto& gpus = peers.gpus.grants.emplace_back();
      for (const std::size_t row : list) {
        gpus.push_back(scan.view().gpus[row]);
        if (!rows.insert(row).second) peers.gpus.complete = false;
      }
    }
    const std::size_t at = peers.ranks.size();
    peers.ranks.push_back({static_cast<int>(at), grant->second,
                           peers.cpus.masks.empty() ? CpuSet{} : peers.cpus.masks[at]});
  }
  peers.own = self.local_rank;
  peers.ranks[static_cast<std::size_t>(self.local_rank)].cpus = self.cpus;
  peers.gpus.chosen_by_launcher = peers.gpus.grants.size() > 1;
}

/// Replaces the single entry of `peers.ranks` with all the ranks that have the same list of GPUs as
/// this rank.
void add_sharers(Peers& peers, const Allocation& allocation, const Rank& rank, const Scan& scan) {
  List list = allocation.list;
  if (rank.given || rank.local_size == 1) list = List::every_rank;
  // A user who numbers the ranks with flags often also sets a different GPU mask for each, so such
  // a rank reports the problems of its own mask.
  peers.reporting.reports_own_mask = rank.given || list == List::this_rank || list == List::unknown;
  if (!rank.local_size && list != List::this_rank) list = List::unknown;
  peers.gpus.complete = list == List::every_rank || list == List::some_ranks;
  peers.gpus.open_ended = list == List::unknown;
  peers.gpus.chosen_by_launcher = list == List::this_rank || list == List::some_ranks;
  if (list == List::this_rank) {
    peers.gpus.of_all_ranks = scan.view().gpus;
    peers.gpus.of_all_ranks.resize(allocation.assigned_gpus);
    return;
  }

  const Peer self = peers.ranks.front();
  peers.ranks.clear();
  const int count = peers.gpus.open_ended ? rank.local_rank + 1 : rank.local_size.value_or(1);
  for (int number = 0; number < count; ++number) {
    if (list == List::some_ranks && !std::ranges::binary_search(allocation.sharers, number))
      continue;
    Peer& peer = peers.ranks.emplace_back(Peer{number});
    if (number == rank.local_rank) {
      peer = self;
      peers.own = peers.ranks.size() - 1;
    } else if (peers.gpus.complete && number < std::ssize(allocation.cpus)) {
      peer.cpus = allocation.cpus[static_cast<std::size_t>(number)];
    }
  }
}

/// Completes `peers` for a process that has named its GPU. The CPUs are divided among GPUs and not
/// among ranks, so the process needs to know nothing about the others.
void add_cpus_of_named_gpu(Peers& peers, const Scan& scan, const Identity& self,
                           const Settings& settings) {
  Allocation allocation{.pool = self.process.cpus};
  // The CPUs of a launcher's only rank, or of a rank in a seat, are meant for all its workers.
  if (self.rank.local_size != 1 && !owns_inherited_seat(scan.environment, self))
    allocation = allocation_of(scan, self, peers, settings);
  // A process that no launcher has bound has the same CPUs as the other workers.
  if (!allocation.pool &&
      (self.rank.launcher->selects_by_local_rank || self.process.cpus.includes(scan.machine.cpus)))
    allocation.pool = self.process.cpus;
  peers.gpus.complete = peers.gpus.disjoint = false;
  peers.reporting.reports_own_mask = true;
  peers.advice.pool_on_rebind = allocation.pool.value_or(CpuSet{});
  peers.cpus.pool = pool_of(allocation, self, settings, peers);
  if (!peers.cpus.pool) return;
  const Device& gpu = peers.gpus.grants.front().front();
  peers.gpus.of_all_ranks = gpus_sharing_pool(scan, gpu, *peers.cpus.pool, settings.cores);
  // The CPUs that a rank with several GPUs has requested are meant for all its workers.
  const int gpus = static_cast<int>(peers.gpus.of_all_ranks.size());
  peers.cpus.requested =
      peers.cpus.requested * std::min(gpus, self.rank.local_size.value_or(1)) / gpus;
}

/// Completes `peers` with the node's other ranks, as far as the launcher shows them.
void add_launchers_ranks(Peers& peers, const Scan& scan, const Identity& self,
                         const Settings& settings) {
  const Allocation allocation = allocation_of(scan, self, peers, settings);
  append(peers.reporting.findings, allocation.findings);
  std::ranges::copy(allocation.own_codes, std::back_inserter(peers.reporting.own_codes));
  if (allocation.lists.empty()) {
    add_sharers(peers, allocation, self.rank, scan);
  } else {
    add_listed_ranks(peers, allocation, scan);
  }
  // Cores are chosen near each rank's GPUs, so the ranks can agree on a division of the CPUs only
  // if each of them knows every rank's GPUs.
  if (!peers.gpus.of_all_ranks.empty() ||
      (!peers.gpus.open_ended && std::ssize(peers.ranks) == self.rank.local_size &&
       (peers.gpus.complete || peers.gpus.chosen_by_launcher))) {
    peers.advice.pool_on_rebind = allocation.pool.value_or(CpuSet{});
    // If the launcher chose both a rank's GPUs and its CPUs, gpuseat changes the CPUs only when the
    // user gives --rebind or --cpus.
    const bool chose_both = (peers.gpus.grants.size() > 1 || !peers.gpus.of_all_ranks.empty()) &&
                            allocation.pool != self.process.cpus;
    if (!chose_both || settings.rebind || settings.cpus)
      peers.cpus.pool = pool_of(allocation, self, settings, peers);
  }
  append(peers.reporting.findings, ignored_among(peers, settings));
}

/// Returns `self` without the caller's numbers, if they only repeat those of a launcher that has
/// given each rank its own GPUs. The ranks must not divide those GPUs a second time.
Identity without_repeated_numbers(const Identity& self, const Scan& scan) {
  if (!self.rank.repeats_launcher) return self;
  Identity plain = self;
  plain.rank.given = false;
  const Allocation allocation =
      self.rank.launcher->allocation({scan, plain.rank, plain.process, scan.view().grant.size()});
  return allocation.binds_gpus && allocation.list != List::unknown ? plain : self;
}

}  // namespace

Peers planned_peers(const Scan& scan, int ranks, const CpuSet& pool) {
  if (ranks < 1 || ranks > limits::local_ranks) {
    throw usage_error(fmt::format("A node can't have {} ranks.", ranks),
                      fmt::format("Give a number of ranks from 1 to {}.", limits::local_ranks));
  }
  Peers peers{.ranks = {}, .local_size = ranks, .gpus = {{gpus_to_seat(scan)}}, .cpus = {pool}};
  for (int rank = 0; rank < ranks; ++rank) peers.ranks.push_back({rank});
  return peers;
}

Peers peers_from_launcher(const Scan& scan, const Identity& self, const Settings& settings) {
  Peers peers = this_rank_only(scan, self, settings);
  if (peers.gpus.grants.front().empty() ||
      (peers.gpus.named ? peers.seated : owns_inherited_seat(scan.environment, self))) {
    // If an outer `gpuseat run` placed this rank and its GPU mask has changed since, all the GPUs
    // that the rank now sees count as its own.
    peers.gpus.complete = false;
    peers.reporting.reports_own_mask = !peers.seated;
    return peers;
  }
  if (peers.gpus.named) {
    add_cpus_of_named_gpu(peers, scan, self, settings);
  } else {
    add_launchers_ranks(peers, scan, without_repeated_numbers(self, scan), settings);
  }
  const auto pinning = self.rank.launcher->pinning_variable;
  if (peers.cpus.pool && !pinning.empty() && !scan.environment.has(pinning))
    peers.exports[std::string(pinning)] = "0";
  return peers;
}

std::pair<Offer, Peers> make_offer(const Scan& scan, const Identity& self,
                                   const Settings& settings) {
  Peers peers = this_rank_only(scan, self, settings);
  Offer offer{peers.gpus.grants.front(), self.process.cpus, {}};
  if (!owns_inherited_seat(scan.environment, self)) {
    const Allocation allocation = allocation_of(scan, self, peers, settings);
    // Drop the "view-unknown" warning (that the other ranks' GPUs are unknown), because the ranks
    // are about to exchange their lists of GPUs.
    std::ranges::copy_if(allocation.findings, std::back_inserter(peers.reporting.findings),
                         [](const Finding& each) { return each.code != "view-unknown"_code; });
    offer.pool = pool_of(allocation, self, settings, peers).value_or(CpuSet{});
  }
  return {offer, peers};
}

}  // namespace gpuseat
