// These tests check the guarantees of a plan on random machines, GPU visibility variables and CPU
// sets, with fixed seeds.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "machines.hpp"

namespace gpuseat::testing {
namespace {

using Ids = std::vector<std::string>;

class Generator {
 public:
  explicit Generator(int seed) : random_(static_cast<unsigned>(seed)) {}

  int between(int low, int high) {
    return low + static_cast<int>(random_() % static_cast<unsigned>(high - low + 1));
  }

  Machine machine() {
    Machine machine = make_cpus({between(1, 2), between(1, 4), between(1, 8), between(1, 2)});
    const auto vendor = static_cast<Vendor>(between(0, 2));
    machine.driver(vendor).hierarchy = static_cast<Hierarchy>(between(0, 2));
    const int tiles = vendor == Vendor::intel ? between(1, 2) : 0;
    const bool by_package = between(0, 2) == 0;
    for (int left = between(1, 8); left > 0; --left) {
      add_gpu(machine, vendor,
              by_package ? any_of(machine.packages) : any_of(machine.numa_nodes).cpus)
          .parts = plain_tiles(tiles);
    }
    return machine;
  }

  Environment masks(const Machine& machine) {
    const Vendor vendor = machine.gpus.front().vendor;
    const std::array<Ids, 3> layers{Ids{"CUDA_VISIBLE_DEVICES"},
                                    Ids{"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"},
                                    Ids{"ZE_AFFINITY_MASK"}};
    Environment environment;
    for (const std::string& name : layers.at(static_cast<std::size_t>(vendor))) {
      std::vector<int> picked(predict(machine, environment, vendor).visible.size());
      std::iota(picked.begin(), picked.end(), 0);
      std::ranges::shuffle(picked, random_);
      picked.resize(static_cast<std::size_t>(between(1, static_cast<int>(picked.size()))));
      if (between(0, 1) == 0) environment.set(name, join(picked, ","));
    }
    return environment;
  }

  CpuSet pool(const Machine& machine) {
    if (between(0, 1) == 0) return machine.cpus;
    CpuSet pool = any_of(machine.cores);
    for (const int cpu : machine.cpus.to_vector()) {
      if (between(0, 2) == 0) pool.insert(cpu);
    }
    return pool;
  }

 private:
  template <typename Item>
  const Item& any_of(const std::vector<Item>& items) {
    return items[random_() % items.size()];
  }

  std::mt19937 random_;
};

Ids ids_of(const std::vector<Gpu>& gpus) {
  Ids ids;
  for (const Gpu& gpu : gpus) ids.push_back(gpu.id);
  return ids;
}

struct Case {
  explicit Case(int seed) {
    Generator generate(seed);
    const Machine machine = generate.machine();
    scan = scan_of(machine, generate.masks(machine));
    ranks = generate.between(1, 20);
    pool = generate.pool(machine);
    plan = plan_of(scan, ranks, pool);
    for (const CpuSet& core : machine.cores) {
      if (core.intersects(pool)) cores.push_back(core & pool);
    }
  }

  Scan scan;
  int ranks;
  CpuSet pool;
  std::vector<CpuSet> cores;
  Plan plan;
};

void for_each_case(void (*check)(const Case&)) {
  constexpr int seeds = 500;
  for (int seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    check(Case(seed));
  }
}

void check_gpus(const Case& given) {
  std::map<std::string, std::size_t> load;
  std::set<std::string> cards;
  std::set<std::size_t> shares;
  for (const Seat& seat : given.plan.seats) {
    shares.insert(seat.gpus.size());
    for (const Gpu& gpu : seat.gpus) {
      ++load[gpu.id];
      cards.insert(gpu.pci);
    }
  }
  std::set<std::string> visible;
  for (const Device& gpu : given.scan.granted_gpus()) visible.insert(gpu.pci);
  EXPECT_EQ(cards, visible) << "granted, busy";
  EXPECT_GE(*shares.begin(), 1U) << "seated";
  EXPECT_LE(*shares.rbegin() - *shares.begin(), 1U) << "even";
  const auto [least, most] =
      std::ranges::minmax_element(load, {}, [](const auto& entry) { return entry.second; });
  EXPECT_LE(most->second - least->second, 1U) << "even";
  const auto grant = given.scan.granted_gpus();
  for (std::size_t rank = 0; grant.size() == given.plan.seats.size() && rank < grant.size();
       ++rank) {
    EXPECT_EQ(ids_of(given.plan.seats[rank].gpus), Ids{grant[rank].id}) << "ordered";
  }
}

void check_cores(const Case& given) {
  const std::size_t ranks = given.plan.seats.size();
  CpuSet taken;
  CpuSet wanted;
  std::map<CpuSet, std::set<std::size_t>> sizes;
  for (const Seat& seat : given.plan.seats) {
    EXPECT_TRUE(!seat.cpus.empty() && given.pool.includes(seat.cpus)) << "seated, granted";
    if (given.cores.size() < ranks) continue;
    EXPECT_FALSE(taken.intersects(seat.cpus)) << "private";
    taken |= seat.cpus;
    const auto whole = std::ranges::count_if(
        given.cores, [&](const CpuSet& core) { return seat.cpus.includes(core); });
    EXPECT_EQ(whole,
              std::ranges::count_if(given.cores,
                                    [&](const CpuSet& core) { return seat.cpus.intersects(core); }))
        << "whole cores";
    EXPECT_GE(whole, given.cores.size() / ranks / 2) << "enough";
    CpuSet near;
    for (const Gpu& gpu : seat.gpus)
      near |= given.plan.cores == Cores::near ? gpu.near_cpus : given.pool;
    EXPECT_TRUE(near.includes(seat.cpus)) << "near";
    wanted |= near & given.pool;
    sizes[near].insert(static_cast<std::size_t>(whole));
  }
  EXPECT_EQ(taken.to_string(), wanted.to_string()) << "used";
  for (const auto& [near, counts] : sizes)
    EXPECT_LE(*counts.rbegin() - *counts.begin(), 1U) << "fair";
}

void check_agreement(const Case& given) {
  for (const Seat& planned : given.plan.seats) {
    const Rank rank{.rank = {},
                    .size = {},
                    .local_rank = planned.local_rank,
                    .local_size = given.ranks,
                    .given = true,
                    .job = ""};
    const Seat seat = seat_of(given.scan, {{100 + planned.local_rank, given.pool}, rank});
    EXPECT_EQ(ids_of(seat.gpus), ids_of(planned.gpus));
    EXPECT_EQ(seat.cpus.to_string(), planned.cpus.to_string());
  }
}

/// Returns the tiles that make up the Intel GPUs `ids`, in no order. Level Zero shows a card's two
/// tiles as one device under COMPOSITE, and never reorders devices.
std::multiset<std::string> tiles_of(const Machine& machine, const Ids& ids) {
  std::multiset<std::string> tiles;
  for (const std::string& id : ids) {
    const auto card = std::ranges::find(machine.gpus, id, &Device::id);
    if (card == machine.gpus.end() || card->parts.empty()) {
      tiles.insert(id);
      continue;
    }
    for (const Part& part : card->parts) tiles.insert(part_of(*card, part).id);
  }
  return tiles;
}

void check_told(const Case& given) {
  const Machine& machine = given.scan.machine;
  for (const Seat& seat : given.plan.seats) {
    Environment environment = given.scan.environment;
    for (const auto& [name, value] : seat.env) environment.set(name, value);
    const View view = predict(machine, environment, given.scan.vendor);
    Ids shown;
    for (const std::size_t row : view.visible) shown.push_back(view.gpus[row].id);
    EXPECT_EQ(tiles_of(machine, shown), tiles_of(machine, ids_of(seat.gpus)));
    EXPECT_TRUE(view.vendor == Vendor::intel || shown == ids_of(seat.gpus));
  }
}

TEST(Plans, ShareOutTheVisibleGpusEvenly) { for_each_case(check_gpus); }
TEST(Plans, GiveEachRankItsOwnNearCores) { for_each_case(check_cores); }
TEST(Plans, AreWhatEachRankWorksOutAlone) { for_each_case(check_agreement); }
TEST(Plans, ExportMasksThatShowExactlyTheSeat) { for_each_case(check_told); }

}  // namespace
}  // namespace gpuseat::testing
