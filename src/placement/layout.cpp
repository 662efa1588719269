#include "placement/layout.hpp"

#include <algorithm>

#include "model/nics.hpp"
#include "placement/matching.hpp"
#include "placement/steering.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

/// Returns `cards` with each multi-tile card replaced by its tiles. Level Zero's COMPOSITE
/// hierarchy shows such a card as one device, but ranks can get single tiles if there are too few
/// cards.
std::vector<Device> split_into_tiles(const std::vector<Device>& cards) {
  std::vector<Device> tiles;
  for (const Device& card : cards) {
    if (card.parts.empty()) tiles.push_back(card);
    for (const Part& part : card.parts) {
      Device& tile = tiles.emplace_back(part_of(card, part));
      tile.mask_name =
          fmt::format("{}.{}", card.mask_name.substr(0, card.mask_name.find('.')), part.index);
    }
  }
  return tiles;
}

/// Throws if the --expose mode can't work with these GPUs or with --gpus-per-rank. `slices` is true
/// if the GPUs include MIG slices.
void check_expose(const Scan& scan, bool slices, Expose expose, const Settings& settings) {
  const std::string first = settings.spell("--expose", "first");
  const std::string own = settings.spell("--expose", "own");
  const std::string all = settings.spell("--expose", "all");
  if (const char* why = traits_of(scan.vendor).cannot_reorder;
      expose == Expose::first && why != nullptr) {
    throw usage_error(
        fmt::format("{} is impossible on {} GPUs: {}.", first, title_of(scan.vendor), why),
        fmt::format("Use {}, or {} and select $GPUSEAT_DEVICE.", own, all));
  }
  if (expose == Expose::first && slices) {
    throw usage_error(
        first +
            " is impossible with MIG: the runtime chooses which slices to show, and in what order.",
        fmt::format("Use {}.", own));
  }
  if ((expose == Expose::all || slices) && settings.gpus_per_rank > 1) {
    const std::string name = settings.name_as_set("--gpus-per-rank");
    throw usage_error(
        fmt::format("{}, so {} can't be {}.",
                    slices ? "A rank can use only one MIG slice"
                           : fmt::format("Under {} a rank selects one GPU", all),
                    name, settings.gpus_per_rank.value_or(1)),
        slices ? fmt::format("Leave {} out.", name) : fmt::format("Use {} or {}.", own, first));
  }
}

/// Divides the GPUs in `grant` among `ranks` ranks, and returns each rank's positions in `grant`.
/// It may first change `grant`, by removing hidden GPUs or by splitting cards into tiles.
std::vector<GpuShare> divide_grant(std::vector<Device>& grant, std::size_t ranks, Expose expose,
                                   const Scan& scan, const Peers& peers, const Settings& settings) {
  const bool unmasked = expose == Expose::all;
  const bool slices = std::ranges::any_of(grant, &Device::mig);
  if (!peers.gpus.named) check_expose(scan, slices, expose, settings);
  std::optional<std::size_t> each = settings.gpus_per_rank;
  if (slices || peers.gpus.named) each = 1;
  const auto is_hidden = [](const Device& gpu) { return !gpu.ordinal; };
  // --expose all leaves the visibility variable unchanged, so a rank can use only the GPUs that the
  // runtime already shows. A list that is wholly hidden belongs to another rank, which does see it.
  if (unmasked && !scan.view().stacked_by_scheduler && !std::ranges::all_of(grant, is_hidden))
    std::erase_if(grant, is_hidden);
  if (!unmasked && ranks * each.value_or(1) > grant.size()) grant = split_into_tiles(grant);
  if (each.value_or(1) > grant.size()) {
    throw Error("too-few-gpus"_code,
                fmt::format("Each rank needs {}, but only {} can be used here.",
                            counted(each.value_or(1), "GPU"), grant.size()),
                fmt::format("Lower {}, or ask the scheduler for more GPUs.",
                            settings.name_as_set("--gpus-per-rank")));
  }
  const bool round_robin = unmasked || peers.gpus.open_ended || peers.gpus.round_robin;
  return share_gpus(scan.machine, grant, ranks, round_robin ? Policy::round_robin : settings.policy,
                    each);
}

CpuSet cpus_near(const std::vector<Device>& grant, const GpuShare& share) {
  CpuSet near;
  for (const std::size_t gpu : share) near |= grant[gpu].near_cpus;
  return near;
}

/// Reassigns the GPUs in `shares` so that ranks that keep their CPUs get GPUs near those CPUs.
/// Ranks swap GPUs or take unassigned ones. Returns true if another rank probably chose the same
/// GPU as this rank.
bool match_gpus_to_cpus(std::vector<GpuShare>& shares, const std::vector<std::size_t>& ranks,
                        const std::vector<Device>& grant, const Machine& machine,
                        const Peers& peers, const Settings& settings) {
  const auto own = std::ranges::find(ranks, peers.own.value_or(0));
  const bool all_known = peers.cpus.masks_differ() && !peers.gpus.open_ended;
  if (!all_known &&
      (settings.policy != Policy::nearest || own == ranks.end() || !peers.cpus.masks.empty()))
    return false;
  std::vector<GpuShare> choices = shares;
  const std::size_t each = shares.front().size();

  if (peers.gpus.open_ended ||
      (settings.gpus_per_rank && (ranks.size() + 1) * each <= grant.size()))
    choices = share_gpus(machine, grant, grant.size() / each, Policy::block, each);
  std::vector<CpuSet> near;
  for (const GpuShare& choice : choices) near.push_back(cpus_near(grant, choice));
  if (!all_known) {
    const auto place = static_cast<std::size_t>(own - ranks.begin());
    const auto [nearest, crowded] =
        nearest_place(machine, peers.ranks[*own].cpus, place, near, peers.cpus.cyclic);
    const GpuShare taken = choices[nearest];
    // This rank does not know which GPUs the other ranks choose. Swapping with one of them keeps
    // the number of ranks on each GPU unchanged.
    if (const auto other = std::ranges::find(shares, taken); other != shares.end())
      *other = shares[place];
    shares[place] = taken;
    return crowded;
  }
  std::vector<CpuSet> masks;
  for (const std::size_t rank : ranks)
    masks.push_back(peers.cpus.masks[static_cast<std::size_t>(peers.ranks[rank].local_rank)]);
  const auto places = match(machine, masks, near);

  for (std::size_t at = 0; at < places.size(); ++at) shares[at] = choices[places[at]];
  return false;
}

void check_gpu_ranks(const Peers& peers, const Settings& settings) {
  if (!settings.gpu_ranks || !peers.local_size || peers.other_nodes) return;
  // A default --gpu-ranks may name more ranks than a small job has, so a running job needs only the
  // first named rank to exist. `gpuseat plan` needs all of them.
  const int needed =
      peers.own ? settings.gpu_ranks->first() : settings.gpu_ranks->to_vector().back();
  if (needed < *peers.local_size) return;
  throw usage_error(
      fmt::format("{} names rank {}, but this node has {}.", settings.name_as_set("--gpu-ranks"),
                  needed, counted(static_cast<std::size_t>(*peers.local_size), "rank")),
      fmt::format("Name local ranks, from 0 to {}.", *peers.local_size - 1));
}

void choose_gpus(Layout& layout, const Scan& scan, const Peers& peers, const Settings& settings) {
  const bool every_rank = !settings.gpu_ranks || peers.gpus.named;
  if (!every_rank) check_gpu_ranks(peers, settings);
  std::vector<std::vector<std::size_t>> ranks_of_grant(layout.grants.size());
  for (const Peer& peer : peers.ranks) {
    if (every_rank || settings.gpu_ranks->contains(peer.local_rank))
      ranks_of_grant[peer.grant].push_back(layout.grant_of.size());
    layout.grant_of.push_back(peer.grant);
  }
  // Under --expose all, a program selects its GPU by local rank, so the block policy must not
  // reassign GPUs to suit the ranks' CPUs.
  const bool follows = !peers.cpus.pool && !peers.gpus.named && !peers.gpus.round_robin &&
                       (settings.policy == Policy::nearest ||
                        (settings.policy == Policy::block && layout.expose != Expose::all));
  for (std::size_t at = 0; at < layout.grants.size(); ++at) {
    const auto& ranks = ranks_of_grant[at];
    if (ranks.empty()) continue;
    std::vector<Device>& grant = layout.grants[at];
    auto shares = divide_grant(grant, ranks.size(), layout.expose, scan, peers, settings);
    if (follows && match_gpus_to_cpus(shares, ranks, grant, scan.machine, peers, settings))
      layout.crowded = true;
    for (std::size_t place = 0; place < ranks.size(); ++place) {
      layout.near[ranks[place]] = cpus_near(grant, shares[place]);
      layout.gpus[ranks[place]] = std::move(shares[place]);
    }
  }
}

void choose_nics(Layout& layout, const Machine& machine) {
  NicChooser chooser(machine);
  for (std::size_t rank = 0; rank < layout.gpus.size(); ++rank) {
    auto& nics = layout.nics.emplace_back();
    for (const std::size_t gpu : layout.gpus[rank]) {
      const Nic* nic = chooser.choose(layout.grants[layout.grant_of[rank]][gpu]);
      if (nic != nullptr && std::ranges::count(nics, nic) == 0) nics.push_back(nic);
    }
  }
}

}  // namespace

Layout::Layout(const Scan& scan, const Peers& peers, const Settings& settings)
    : expose(choose_expose(peers, settings)),
      grants(peers.gpus.grants),
      gpus(peers.ranks.size()),
      near(peers.ranks.size()) {
  choose_gpus(*this, scan, peers, settings);
  for (const auto& grant : grants) load.emplace_back(grant.size());
  for (std::size_t rank = 0; rank < gpus.size(); ++rank) {
    for (const std::size_t gpu : gpus[rank]) ++load[grant_of[rank]][gpu];
  }
  binding = choose_cpus(scan.machine, peers, near, settings);
  choose_nics(*this, scan.machine);
}

std::vector<Device> Layout::gpus_of(std::size_t rank) const {
  std::vector<Device> own;
  for (const std::size_t gpu : gpus[rank]) own.push_back(grants[grant_of[rank]][gpu]);
  return own;
}

}  // namespace gpuseat
