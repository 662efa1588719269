#include "placement/seating.hpp"

#include <algorithm>

#include "model/text.hpp"
#include "placement/division.hpp"
#include "placement/exports.hpp"
#include "placement/plan.hpp"

namespace gpuseat {
namespace {

/// Names the rank that a seat was taken for, so that ranks of an inner launcher know it isn't
/// theirs. From the launcher's own variables, whatever flags said.
std::string owner_of(const Environment& environment, const Rank& rank, const Process& process) {
  std::string job = rank.job;
  if (job.empty() && process.daemon) job = std::to_string(process.daemon->process.pid);
  const auto value = [&](std::string_view name) { return escaped(environment.get(name)); };
  return fmt::format("{}:{}:{}:{}", rank.launcher->name, job, join(rank.launcher->rank, ",", value),
                     join(rank.launcher->local_rank, ",", value));
}

void stamp(Seat& seat, const Environment& environment, const Rank& rank, const Process& process) {
  seat.local_rank = rank.local_rank;
  seat.local_size = rank.local_size;
  export_identity(seat);
  seat.env["GPUSEAT_OWNER"] = owner_of(environment, rank, process);
}

void keep_cpus(Seat& seat, const Survey& survey, const Process& process) {
  seat.cpus = process.cpus;
  seat.numa = numa_nodes_of(survey.machine, seat.cpus);
}

void note_distance(Seat& seat) {
  CpuSet near;
  for (const Gpu& gpu : seat.gpus) near |= gpu.near_cpus;
  if (near.empty() || near.intersects(seat.cpus)) return;
  seat.findings.push_back({"far-cpus", Severity::note,
                           fmt::format("This rank's CPUs ({}) are all far from {}.",
                                       seat.cpus.to_string(), describe(seat.gpus.front())),
                           fmt::format("Give it CPUs among {}.", near.to_string())});
}

Seating seat_afresh(const Survey& survey, std::vector<Device> grant, const Rank& rank,
                    const Division& division, const Process& process, const SeatOptions& options) {
  Request request = make_request(options, survey.environment, division.ranks,
                                 rank.launcher->selects_by_local_rank ? Expose::all : Expose::own);
  request.pool = division.pool;
  request.one_view = division.one_view;
  if (division.modulo) request.policy = Policy::round_robin;
  const bool modes_unread =
      survey.vendor == Vendor::nvidia && !survey.view().mps &&
      std::ranges::count(grant, ComputeMode::unknown, &Device::compute_mode) > 0;

  const Layout layout(survey, std::move(grant), request);
  Seating seating{.seat = layout.seat(division.place),
                  .rebinds = division.pool.has_value(),
                  .needs_compute_modes = modes_unread && division.one_view && layout.shares_gpus()};
  Seat& seat = seating.seat;
  seat.findings = division.findings;
  append(seat.findings, layout.findings());
  std::erase_if(seat.findings, [](const Finding& finding) { return finding.code == "far-cpus"; });
  if (!seating.rebinds) keep_cpus(seat, survey, process);
  if (survey.machine.live() || seating.rebinds) note_distance(seat);
  // MVAPICH2 would pin the rank to one core again, inside MPI_Init.
  if (seating.rebinds && rank.launcher->name == "mvapich2" &&
      !survey.environment.has("MV2_ENABLE_AFFINITY")) {
    seat.env["MV2_ENABLE_AFFINITY"] = "0";
  }
  return seating;
}

}  // namespace

std::vector<Device> outer_seat(const std::vector<Device>& grant, const Environment& environment) {
  std::vector<Device> gpus;
  for (const auto id : split(environment.get("GPUSEAT_IDS"), ',')) {
    const auto found = std::ranges::find(grant, id, &Device::id);
    if (found == grant.end() || std::ranges::count(gpus, id, &Device::id) > 0) return {};
    gpus.push_back(*found);
  }
  return gpus;
}

bool owns_inherited_seat(const Environment& environment, const Rank& rank, const Process& process) {
  return environment.get("GPUSEAT_OWNER") == owner_of(environment, rank, process) &&
         environment.get("GPUSEAT_SEAT") == seat_name(rank.local_rank, rank.local_size);
}

Seat seat_on(const Survey& survey, const std::vector<Device>& gpus, const Process& process) {
  Seat seat;
  for (const Device& gpu : gpus) {
    seat.gpus.push_back(static_cast<const Gpu&>(gpu));
    if (!gpu.nic.empty() && std::ranges::count(seat.nics, gpu.nic) == 0)
      seat.nics.push_back(gpu.nic);
  }
  seat.device = gpus.front().ordinal.value_or(0);
  keep_cpus(seat, survey, process);
  return seat;
}

Seating seat_rank(const Survey& survey, const Rank& rank, const Process& process,
                  const SeatOptions& options, bool bind) {
  auto grant = granted_gpus(survey);
  const auto outer = outer_seat(grant, survey.environment);
  const bool seated = owns_inherited_seat(survey.environment, rank, process);
  Seating seating;
  if (seated && !outer.empty()) {
    seating.seat = seat_on(survey, outer, process);
  } else if (seated) {
    // The mask has changed since this rank was seated: all that it now sees is its own.
    seating = seat_afresh(survey, std::move(grant), rank, {.one_view = false}, process, options);
  } else {
    if (!outer.empty()) grant = outer;
    const Division division = divide(survey, grant.size(), rank, process, options, bind);
    seating = seat_afresh(survey, std::move(grant), rank, division, process, options);
  }
  stamp(seating.seat, survey.environment, rank, process);
  return seating;
}

Seat seat_without_gpu(const Environment& environment, const Rank& rank, const Process& process) {
  Seat seat;
  seat.cpus = process.cpus;
  stamp(seat, environment, rank, process);
  return seat;
}

}  // namespace gpuseat
