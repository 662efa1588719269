#include "cli/seating.hpp"

#include <algorithm>

#include "cli/exec.hpp"
#include "cli/recording.hpp"
#include "discovery/rules/diagnosis.hpp"
#include "discovery/rules/visibility.hpp"
#include "os/process.hpp"
#include "record/observe.hpp"
#include "seat/apply_seat.hpp"
#include "seat/find_seats.hpp"
#include "seat/mps.hpp"

namespace gpuseat::cli {
namespace {

Finding seat_report(const SeatedRank& seated, const Settings& settings) {
  const Seat& seat = seated.seat;
  const Choices choices = choices_to_report(settings);
  return {"seated", Severity::note,
          fmt::format("Launcher {}; {}; device {}; CPUs {}.{}", seated.self.rank.launcher->name,
                      seat.gpus.empty() ? "no GPU" : join(seat.gpus, ", ", describe), seat.device,
                      seat.cpus.to_string(),
                      choices.empty() ? "" : fmt::format(" Settings: {}.", choices_text(choices)))};
}

void find_and_take_seat(const Call& call, const Request& request, GpuNeed need, Verbosity verbosity,
                        SeatedRank& seated) {
  const Settings& settings = request.settings;
  seated.self = identify(request.environment(), call.rank_pid(), settings);
  seated.survey = take_survey(request, Purpose::exported_seat);
  const Peers peers = peers_from_launcher(seated.survey, seated.self, settings);
  Decision decision = seated.survey.view().grant.empty() && need == GpuNeed::as_settings_say
                          ? decide_without_gpu(seated.survey, peers, settings)
                          : find_seats(request, seated.survey, peers);
  if (settings.mps) share_through_mps(request, seated.survey, seated.self, decision);
  seated.seat = apply_seat(decision, settings);

  const bool verbose = verbosity == Verbosity::verbose;
  const std::string speaker =
      speaker_of(seated.survey.machine.host, seated.seat.local_rank, seated.seat.local_size);
  if (verbose) call.console.tell(seat_report(seated, settings), speaker);
  // A job's log must not fill with the same line from every rank.
  for (const Finding& finding : seated.seat.findings) {
    const bool matters = finding.severity != Severity::note || code_named(finding.code).always_told;
    if (verbose || (matters && decision.speaks_of(finding))) call.console.tell(finding, speaker);
  }
}

/// It has what had been found out by then, and starts no library again: that may be what failed.
void record_failure(const Call& call, Request request, SeatedRank& seated, const Finding& failure) {
  request.helpers.deadline = Clock::now() + request.helpers.allowance / 5;
  if (seated.survey.machine.host.empty()) {
    seated.survey.machine.host = host_name();
    seated.survey.environment = request.environment();
  }
  const auto [self, fault] =
      identify_or_leave_unnumbered(request.environment(), call.rank_pid(), request.settings);
  Record record = observe(seated.survey, self, request.settings.env);
  if (fault) record.rank = record.size = record.local_rank = record.local_size = std::nullopt;
  if (!call.program.empty()) record.program = program_name(call);
  record.gpus.clear();
  record.failed = true;
  record.findings = {failure};
  add_findings(record, seating_caveats(seated.survey));
  try_to_write(call, request, record);
}

}  // namespace

SeatedRank seat_this_rank(const Call& call, const Request& request, GpuNeed need,
                          Verbosity verbosity) {
  SeatedRank seated;
  try {
    find_and_take_seat(call, request, need, verbosity, seated);
  } catch (const Error& error) {
    if (!request.settings.record.empty()) record_failure(call, request, seated, error.finding());
    throw;
  }
  return seated;
}

Record observe_seated(const SeatedRank& seated, const Settings& settings) {
  Record record =
      observe(under_variables(seated.survey, seated.seat.env), seated.self, settings.env);
  add_findings(record, seated.seat.findings);
  for (const Device& gpu : seated.survey.granted_gpus()) {
    if (std::ranges::count(record.granted, gpu.id, &Gpu::id) > 0) continue;
    Gpu& hidden = record.granted.emplace_back(gpu);
    hidden.ordinal.reset();
    hidden.hidden_by = "this rank's seat";
  }
  return record;
}

}  // namespace gpuseat::cli
