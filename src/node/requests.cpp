#include "node/requests.hpp"

#include <unistd.h>

#include "diagnosis/diagnosis.hpp"
#include "host/affinity.hpp"
#include "host/process.hpp"
#include "placement/plan.hpp"
#include "vendor/backend.hpp"
#include "visibility/visibility.hpp"

namespace gpuseat {
namespace {

void check_selector(const Survey& survey, Seat& seat) {
  const auto selector = survey.environment.get("ONEAPI_DEVICE_SELECTOR");
  if (selector.empty() || predict_sycl(survey).count == 0 ||
      predict_sycl(under_variables(survey, seat.env)).count >= seat.gpus.size())
    return;
  seat.findings.push_back({"masks-stacked", Severity::warning,
                           fmt::format("ONEAPI_DEVICE_SELECTOR={} filters again within each seat, "
                                       "so SYCL will show a rank too few GPUs.",
                                       excerpt(selector)),
                           "Choose the GPUs with the vendor's own mask, and keep only a backend in "
                           "the selector, such as 'level_zero:*'."});
}

Identity read_identity(const Environment& environment, int pid, const SeatOptions& options) {
  Identity self{{pid, affinity_of(pid == ::getpid() ? 0 : pid)}, {}};
  Process& process = self.process;
  const bool nested = launchers_nest(environment);
  if (nested) process.ancestors = read_ancestors(pid);
  self.rank = identify_rank(environment, process, options);
  if (!self.rank.launcher->daemons.empty()) {
    if (!nested) process.ancestors = read_ancestors(pid);
    if (const Ancestor* daemon = find_daemon(*self.rank.launcher, process))
      process.daemon = read_daemon(*daemon);
  }
  if (options.rebind) process.cpuset = own_cpuset();
  return self;
}

}  // namespace

void check_bindable(const Machine& machine, Bind bind) {
  if (bind == Bind::none || machine.live() || machine.host == host_name()) return;
  throw Error(
      "bad-usage",
      fmt::format("The machine file {} describes another node, so its CPUs can't be bound here.",
                  shell_word(machine.file)),
      "Add --bind none, or leave out --machine.");
}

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

Identity identify(const Environment& environment, int pid, const SeatOptions& options) {
  // An outer `gpuseat run` may have been told this rank's place by flags.
  const auto place = split(environment.get("GPUSEAT_SEAT"), '/');
  if (place.size() == 2 && !options.local_rank && !options.local_size) {
    SeatOptions as_seated = options;
    as_seated.local_rank = parse_number(place[0]);
    as_seated.local_size = parse_number(place[1]);
    try {
      Identity self = read_identity(environment, pid, as_seated);
      if (owns_inherited_seat(environment, self.rank, self.process)) return self;
    } catch (const Error&) {
      // That place does not fit this launcher, so the seat is another rank's.
    }
  }
  return read_identity(environment, pid, options);
}

Survey survey_present_view(const Caller& caller, const Options& options) {
  Survey survey = take_survey(caller, options, {.places = true, .nics = true, .details = true});
  View& view = survey.view(survey.vendor);
  if (view.visible.empty()) throw Error(first_cause(survey));
  view.grant = view.visible;
  view.stacked_by_slurm = false;
  return survey;
}

TakenSeat claim_seat(const Caller& caller, const Identity& self, const SeatOptions& options,
                     Bind bind, Scope scope) {
  make_request(options, caller.environment, 1);  // bad options are refused even without a GPU
  scope.places = false;
  scope.ask_for_mig = false;  // a seat is one slice, named by its UUID, which leaves CUDA no choice
  TakenSeat taken{take_survey(caller, options, scope), std::nullopt};
  Survey& survey = taken.survey;
  const bool modes_to_read =
      survey.machine.live() && !scope.details && !survey.view().grant.empty();

  // The driver takes longer to answer than the cores take to read, so it is asked first.
  AwaitYes shareable;
  if (modes_to_read &&
      seat_rank(survey, self.rank, self.process, options, false).needs_compute_modes) {
    shareable = backend_of(survey.vendor).ask_if_shareable(caller.files(), granted_gpus(survey));
  }
  add_places(survey, caller.files(), scope.nics || options.export_nic);
  if (survey.view().grant.empty()) return taken;

  taken.seating = seat_in(survey, self, options, bind);
  bind_to(*taken.seating, bind);  // a move to another core takes time too, so before the answer
  if (modes_to_read && taken.seating->needs_compute_modes &&
      !(shareable && shareable(options.deadline / 10))) {
    scope.details = true;
    return claim_seat(caller, self, options, bind, scope);
  }
  check_selector(survey, taken.seating->seat);
  return taken;
}

Seating seat_in(const Survey& survey, const Identity& self, const SeatOptions& options, Bind bind) {
  check_bindable(survey.machine, bind);
  Seating seating = seat_rank(survey, self.rank, self.process, options, bind != Bind::none);
  append(seating.seat.findings, seating_caveats(survey));
  return seating;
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
