#include "placement/meeting.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "placement/division.hpp"
#include "placement/plan.hpp"

namespace gpuseat {
namespace {

using IdSet = std::set<std::string>;
/// The ranks that offer each set of GPUs.
using Circles = std::map<IdSet, std::vector<std::size_t>>;

Circles circles_of(const std::vector<Offer>& offers) {
  Circles circles;
  for (std::size_t rank = 0; rank < offers.size(); ++rank) {
    IdSet ids;
    for (const Device& gpu : offers[rank].gpus) ids.insert(gpu.id);
    circles[ids].push_back(rank);
  }
  return circles;
}

bool overlap(const Circles& circles) {
  IdSet seen;
  return std::ranges::any_of(circles, [&](const auto& circle) {
    return std::ranges::any_of(circle.first,
                               [&](const std::string& id) { return !seen.insert(id).second; });
  });
}

/// Gives each rank one of its GPUs, with as few ranks as can be on the fullest.
class GpuMatching {
 public:
  explicit GpuMatching(const std::vector<Offer>& offers) : offers_(offers) {
    for (std::size_t rank = 0; rank < offers.size(); ++rank) waiting_.push_back(rank);
    for (; !waiting_.empty(); ++room_) {
      std::erase_if(waiting_, [this](std::size_t rank) {
        IdSet tried;
        return place(rank, tried);
      });
    }
  }
  [[nodiscard]] Circles circles() const {
    Circles circles;
    for (auto [id, ranks] : ranks_on_) {
      std::ranges::sort(ranks);
      if (!ranks.empty()) circles[{id}] = ranks;
    }
    return circles;
  }

 private:
  bool place(std::size_t rank, IdSet& tried) {
    for (const Device& gpu : offers_[rank].gpus) {
      if (ranks_on_[gpu.id].size() >= room_) continue;
      ranks_on_[gpu.id].push_back(rank);
      return true;
    }
    for (const Device& gpu : offers_[rank].gpus) {
      if (!tried.insert(gpu.id).second) continue;
      for (std::size_t& sitter : ranks_on_[gpu.id]) {
        if (!place(sitter, tried)) continue;
        sitter = rank;
        return true;
      }
    }
    return false;
  }

  const std::vector<Offer>& offers_;
  std::vector<std::size_t> waiting_;
  std::map<std::string, std::vector<std::size_t>> ranks_on_;
  std::size_t room_ = 1;
};

/// In the order of the circle's first rank, and as `seer` knows them.
std::vector<Device> grant_of(const IdSet& ids, const Offer& first, const Offer& seer) {
  std::vector<Device> grant;
  for (const Device& gpu : first.gpus) {
    if (ids.contains(gpu.id)) grant.push_back(*std::ranges::find(seer.gpus, gpu.id, &Device::id));
  }
  return grant;
}

}  // namespace

Offer make_offer(const Survey& survey, const Identity& self, const SeatOptions& options,
                 bool bind) {
  Offer offer{granted_gpus(survey), {}};
  const auto outer = outer_seat(offer.gpus, survey.environment);
  if (!outer.empty()) offer.gpus = outer;
  if (bind && !owns_inherited_seat(survey.environment, self.rank, self.process)) {
    offer.pool = pool_of(survey.environment, self, options).value_or(CpuSet{});
  }
  return offer;
}

Seating seat_among(const Survey& survey, const std::vector<Offer>& offers, std::size_t own,
                   const Process& process, const SeatOptions& options) {
  Circles circles = circles_of(offers);
  if (overlap(circles)) circles = GpuMatching(offers).circles();

  Request request = make_request(options, survey.environment, static_cast<int>(offers.size()));
  request.expose = Expose::own;
  request.pool.reset();
  Seating seating;
  std::vector<CpuSet> near(offers.size());
  for (const auto& [ids, ranks] : circles) {
    const Offer& first = offers[ranks.front()];
    request.ranks = static_cast<int>(ranks.size());
    const Layout layout(
        survey, grant_of(ids, first, std::ranges::count(ranks, own) > 0 ? offers[own] : first),
        request);
    for (std::size_t place = 0; place < ranks.size(); ++place) {
      const auto gpus = layout.gpus_of(static_cast<int>(place));
      for (const Device& gpu : gpus) near[ranks[place]] |= gpu.near_cpus;
      if (ranks[place] != own) continue;
      seating.seat = seat_on(survey, gpus, process);
      seating.seat.findings = layout.findings();
    }
  }

  Seat& seat = seating.seat;
  seat.local_rank = static_cast<int>(own);
  seat.local_size = static_cast<int>(offers.size());
  const auto cores = line_up_cores(survey.machine, offers[own].pool);
  seating.rebinds = !cores.empty() && std::ranges::all_of(offers, [&](const Offer& offer) {
    return offer.pool == offers[own].pool;
  });
  if (seating.rebinds) {
    seat.cpus = share_cores(cores, near, request.cores).cpus[own];
    seat.numa = numa_nodes_of(survey.machine, seat.cpus);
  }
  return seating;
}

}  // namespace gpuseat
