#include "cli/seated.hpp"

#include <unistd.h>

#include <cstdlib>

#include "diagnosis/diagnosis.hpp"
#include "model/settings.hpp"

namespace gpuseat::cli {
namespace {

void export_seat(const Seat& seat) {
  for (const auto& [name, value] : seat.env) {
    if (value) {
      ::setenv(name.c_str(), value->c_str(), 1);
    } else {
      ::unsetenv(name.c_str());
    }
  }
}

/// A job's log must not fill with one line from every rank: what holds for the whole node is said
/// by its first rank, and notes only where the seat is not what the user would take for granted.
bool worth_telling(const Finding& finding, const Seat& seat) {
  if (finding.code == "far-cpus" || finding.code == "masks-stacked" ||
      finding.code == "bind-failed" || finding.code == "seat-ambiguous")
    return true;
  return seat.local_rank == 0 &&
         (finding.severity != Severity::note || finding.code == "vendor-chosen");
}

void report(const Call& call, const Seated& seated, bool verbose) {
  const Seat& seat = seated.seat;
  const std::string speaker = fmt::format("gpuseat [{} {}]", escaped(seated.survey.machine.host),
                                          seat.env.at("GPUSEAT_SEAT").value_or(""));
  if (verbose) {
    call.console.tell(
        {"seated", Severity::note,
         fmt::format("Launcher {}; {}; device {}; CPUs {}.", seated.self.rank.launcher->name,
                     seat.gpus.empty() ? "no GPU" : join(seat.gpus, ", ", describe), seat.device,
                     seat.cpus.to_string())},
        speaker);
  }
  for (const Finding& finding : seat.findings) {
    if (verbose || worth_telling(finding, seat)) call.console.tell(finding, speaker);
  }
}

}  // namespace

Seated sit_down(const Call& call, const SeatChoices& choices, Scope scope) {
  const Bind bind =
      setting(choices.options.bind, call.caller.environment, "GPUSEAT_BIND").value_or(Bind::cpu);
  Seated seated{identify(call.caller.environment, ::getpid(), choices.options), {}, {}};
  TakenSeat taken = claim_seat(call.caller, seated.self, choices.options, bind, scope);
  seated.survey = std::move(taken.survey);
  if (taken.seating) {
    seated.seat = std::move(taken.seating->seat);
  } else {
    Finding cause = first_cause(seated.survey);
    if (!choices.allow_no_gpu) throw Error(cause);
    cause.severity =
        seated.survey.view().status == Status::broken ? Severity::warning : Severity::note;
    seated.seat = seat_without_gpu(call.caller.environment, seated.self.rank, seated.self.process);
    seated.seat.findings.push_back(cause);
  }
  export_seat(seated.seat);
  report(call, seated, choices.verbose);
  return seated;
}

}  // namespace gpuseat::cli
