#include "node/requests.hpp"

#include <unistd.h>

#include "diagnosis/diagnosis.hpp"
#include "host/affinity.hpp"
#include "host/process.hpp"
#include "placement/plan.hpp"

namespace gpuseat {
namespace {

void check_own_file(const Machine& machine) {
  if (machine.live() || machine.host == host_name()) return;
  throw Error(
      "bad-usage",
      fmt::format("The machine file {} describes another node, so its CPUs can't be bound here.",
                  shell_word(machine.file)),
      "Add --bind none, or leave out --machine.");
}

}  // namespace

NodePlan plan_node(const Caller& caller, const PlanOptions& options, int ranks) {
  Request request = make_request(options, caller.environment, ranks);
  NodePlan result{take_survey(caller, options, {.places = true, .nics = true, .details = true}),
                  {}};
  const Survey& survey = result.survey;
  if (survey.view().grant.empty()) throw Error(first_cause(survey));

  // A copied tree is another node's, as a machine file is: this process's affinity means nothing
  // there.
  const bool this_node = survey.machine.live() && caller.files().root().empty();
  const CpuSet available = this_node ? own_cpuset() & survey.machine.cpus : survey.machine.cpus;
  if (request.pool && !available.includes(*request.pool)) {
    throw Error(
        "bad-usage",
        fmt::format("Not all of the CPUs {} are there to use.", excerpt(request.pool->to_string())),
        fmt::format("Choose from {}.", available.to_string()));
  }
  if (!request.pool) request.pool = this_node ? affinity_of(0) : available;
  result.plan = Layout(survey, granted_gpus(survey), request).plan();
  append(result.plan.findings, seating_caveats(survey));
  return result;
}

Identity identify(const Caller& caller, const SeatOptions& options) {
  Identity self{{::getpid(), affinity_of(0)}, {}};
  Process& process = self.process;
  const bool nested = launchers_nest(caller.environment);
  if (nested) process.ancestors = read_ancestors(process.pid);
  self.rank = identify_rank(caller.environment, process, options);
  if (!self.rank.launcher->daemons.empty()) {
    if (!nested) process.ancestors = read_ancestors(process.pid);
    if (const Ancestor* daemon = find_daemon(*self.rank.launcher, process))
      process.daemon = read_daemon(*daemon);
  }
  if (options.rebind) process.cpuset = own_cpuset();
  return self;
}

TakenSeat find_seat(const Caller& caller, const Identity& self, const SeatOptions& options,
                    Bind bind, Scope scope) {
  make_request(options, caller.environment, 1);  // bad options are refused even without a GPU
  scope.places = true;
  scope.nics = scope.nics || options.export_nic;
  scope.ask_for_mig = false;  // a seat is one slice, named by its UUID, which leaves CUDA no choice
  TakenSeat taken{take_survey(caller, options, scope), std::nullopt};
  const Survey& survey = taken.survey;
  if (survey.view().grant.empty()) return taken;
  if (bind != Bind::none) check_own_file(survey.machine);

  Seating seating = seat_rank(survey, self.rank, self.process, options, bind != Bind::none);
  if (seating.needs_compute_modes && survey.machine.live() && !scope.details) {
    scope.details = true;
    return find_seat(caller, self, options, bind, scope);
  }
  append(seating.seat.findings, seating_caveats(survey));
  taken.seating = std::move(seating);
  return taken;
}

void bind_to(Seating& seating, Bind bind) {
  Seat& seat = seating.seat;
  if (seating.rebinds) bind_process(seat.cpus);
  if (bind != Bind::cpu_and_memory) return;
  if (const int error = prefer_memory(seat.numa); error != 0) {
    seat.findings.push_back(
        {"bind-failed", Severity::warning,
         fmt::format("The kernel refused to prefer near memory: {}.", error_text(error)),
         "Use --bind cpu; a container may need the SYS_NICE capability."});
  }
}

}  // namespace gpuseat
