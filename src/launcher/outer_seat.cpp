#include "launcher/outer_seat.hpp"

#include <algorithm>

namespace gpuseat {

std::string seat_owner_id(const Environment& environment, const Identity& self) {
  const Launcher& launcher = *self.rank.launcher;
  // select.h compares the job's id with the launcher's variables, so their values stay unchanged.
  std::string job = raw_job_id(launcher, environment);
  if (job.empty() && self.process.daemon) job = std::to_string(self.process.daemon->process.pid);
  // The rank numbers are taken from the launcher's variables, because a nested process cannot see
  // flags such as --local-rank that were given to the outer gpuseat.
  const auto value = [&](std::string_view name) { return escaped(environment.get(name)); };
  return fmt::format("{}:{}:{}:{}", launcher.name, job, join(launcher.rank, ",", value),
                     join(launcher.local_rank, ",", value));
}

bool owns_inherited_seat(const Environment& environment, const Identity& self) {
  // GPUSEAT_SEAT may hold "RANK/?" even if the number of ranks is known here, because a program can
  // supply a number that its launcher did not export.
  const auto seat = environment.get("GPUSEAT_SEAT");
  return environment.get("GPUSEAT_OWNER") == seat_owner_id(environment, self) &&
         (seat == seat_name(self.rank.local_rank, self.rank.local_size) ||
          seat == seat_name(self.rank.local_rank, std::nullopt));
}

std::vector<Device> outer_seat(const Scan& scan) {
  const auto grant = scan.granted_gpus();
  std::vector<Device> gpus;
  for (const auto id : split(scan.environment.get("GPUSEAT_IDS"), ',')) {
    const auto found = std::ranges::find(grant, id, &Device::id);
    if (found == grant.end() || std::ranges::count(gpus, id, &Device::id) > 0) return {};
    gpus.push_back(*found);
  }
  return gpus;
}

std::string seat_name(int local_rank, std::optional<int> local_size) {
  return fmt::format("{}/{}", local_rank, local_size ? std::to_string(*local_size) : "?");
}

}  // namespace gpuseat
