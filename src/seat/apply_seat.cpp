#include "seat/apply_seat.hpp"

#include <cstdlib>

#include "base/cpu_text.hpp"
#include "os/affinity.hpp"
#include "os/files.hpp"

namespace gpuseat {
namespace {

void bind_cpus(Seat& seat, const Settings& settings) {
  const int error = bind_process(seat.cpus);
  if (error == 0) return;
  Finding refusal{
      "bind-failed", Severity::warning,
      fmt::format("The kernel refused the CPUs {}: {}.", seat.cpus.to_string(), error_text(error)),
      fmt::format("Name CPUs of this job's cpuset with {}, or use {}.", settings.spell("--cpus"),
                  settings.spell("--bind", "none"))};
  if (settings.given("--cpus")) throw Error(refusal);
  // The choice was not this user's, so the rank goes on with the CPUs that it has.
  seat.cpus = affinity_of(0);
  seat.numa.clear();
  seat.findings.push_back(std::move(refusal));
}

void bind_memory(Seat& seat, Memory memory, const Settings& settings) {
  const int error = place_memory(seat.numa, memory == Memory::only_near);
  if (error == 0) return;
  const bool follows = settings.bind == Bind::cpu;
  seat.findings.push_back(
      {follows ? "far-memory" : "bind-failed", Severity::warning,
       fmt::format("The kernel refused to place this rank's memory on NUMA {}: {}.",
                   ranges_text(seat.numa), error_text(error)),
       follows ? "Leave out the launcher's memory binding."
               : fmt::format("Use {}; a container may need the SYS_NICE capability.",
                             settings.spell("--bind", "cpu"))});
}

}  // namespace

Seat apply_seat(const Decision& decision, const Settings& settings) {
  Seat seat = decision.plan.seats.front();
  seat.findings = decision.plan.findings;
  if (decision.rebinds) bind_cpus(seat, settings);
  if (decision.memory != Memory::as_it_is) bind_memory(seat, decision.memory, settings);
  for (const auto& [name, value] : seat.env) {
    if (value) {
      ::setenv(name.c_str(), value->c_str(), 1);
    } else {
      ::unsetenv(name.c_str());
    }
  }
  return seat;
}

}  // namespace gpuseat
