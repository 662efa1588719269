#include "api/calls.hpp"

#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "api/caller.hpp"
#include "discovery/rules/count.hpp"
#include "discovery/rules/diagnosis.hpp"
#include "model/links.hpp"
#include "placement/details.hpp"
#include "record/observe.hpp"
#include "record/record_files.hpp"
#include "seat/apply_seat.hpp"
#include "seat/find_seats.hpp"

namespace gpuseat::api {
namespace {

/// The seat that this process took. The mutex guards these fields, and binding.
struct TakenSeat {
  std::mutex mutex;
  std::optional<Seat> seat;
  /// A second binding must divide what the process inherited, and not what the first left it.
  CpuSet before_binding;
  CpuSet after_binding;
};

TakenSeat& taken() {
  static TakenSeat instance;
  return instance;
}

Request request_of(const Given& given,
                   Groups groups = {Group::machine, Group::look, Group::deadline}) {
  groups.push_back(Group::library);
  return make_request(this_caller(), given.choices, groups, given.language);
}

Request seat_request(const Given& given) {
  Request request = request_of(given, seat_groups);
  Settings& settings = request.settings;
  // No default may bind a program that did not ask for it.
  if (!settings.given("--bind")) settings.bind = Bind::none;
  // C's first calls give only an ordinal, so C has no serials unless it asks.
  if (!settings.origin_of("--serials"))
    settings.serials = given.language == Language::cpp || given.language == Language::python;
  return request;
}

Identity identify_caller(const Request& request, bool numbered_later) {
  const std::lock_guard lock(taken().mutex);
  auto [self, fault] =
      identify_or_leave_unnumbered(request.environment(), ::getpid(), request.settings);
  if (fault && (!numbered_later || fault->code != "local-rank-unknown")) throw Error(*fault);
  // Some launcher started it, so the CPUs that its ranks may divide are unknown.
  static const Launcher unknown{.name = "its launcher"};
  if (fault) self.rank.launcher = &unknown;
  if (request.settings.bind != Bind::none && self.process.cpus == taken().after_binding)
    self.process.cpus = taken().before_binding;
  return self;
}

Record observe_caller(Request request, const std::optional<Numbers>& numbers) {
  std::unique_lock lock(taken().mutex);
  const std::optional<Seat> seat = taken().seat;
  lock.unlock();
  Settings& settings = request.settings;
  if (numbers || seat) {
    settings.local_rank = numbers ? numbers->local_rank : seat->local_rank;
    settings.local_size = numbers ? numbers->local_size : seat->local_size;
  }
  const Identity self = identify(request.environment(), ::getpid(), settings);
  const Survey survey = take_survey(request, Purpose::record);
  Record record = observe(survey, self, settings.env);
  if (seat) {
    record.gpus = seat->gpus;
    for (Gpu& gpu : record.gpus) add_details_to_gpu(gpu, survey);
    record.seated = true;
    add_findings(record, seat->findings);
  }
  if (numbers) {
    record.rank = numbers->rank;
    record.size = numbers->size;
  }
  return record;
}

}  // namespace

Discovery discover(const Given& given) {
  const Survey survey = take_survey(request_of(given), Purpose::diagnosis);
  Discovery discovery{{}, survey.vendor, diagnose(survey).findings};
  for (const View& view : survey.views)
    discovery.gpus.insert(discovery.gpus.end(), view.gpus.begin(), view.gpus.end());
  return discovery;
}

Wiring topo(const Given& given) {
  const Groups groups{Group::machine, Group::sites_machine, Group::look, Group::deadline};
  return wiring_of(take_survey(request_of(given, groups), Purpose::examination));
}

std::optional<double> link_between(int ordinal, int peer, const Given& given) {
  const Survey survey = take_survey(request_of(given), Purpose::examination);
  const View& view = survey.view();
  std::vector<Device> pair;
  for (const int each : {ordinal, peer}) {
    if (each < 0 || each >= std::ssize(view.visible))
      throw Error("no-device", fmt::format("No GPU has the ordinal {}.", each),
                  "Choose one below gpuseat_device_count().");
    pair.push_back(view.gpus[view.visible[static_cast<std::size_t>(each)]]);
  }
  if (!survey.machine.driver(survey.vendor).links_known) return std::nullopt;
  const LinkTable table(survey.machine, pair);
  const Link* link = table.between(0, 1);
  return link != nullptr ? link->gb_per_s : 0;
}

DeviceCount device_count(const Given& given) {
  const Count count = count_usable(take_survey(request_of(given), Purpose::count), false);
  const Tally& tally = count.tally;
  if (tally.status == Status::broken) throw Error(count.findings.front());
  return {static_cast<int>(tally.count),
          tally.status,
          tally.source,
          tally.certain,
          tally.count == 0 ? std::optional(count.findings.front()) : std::nullopt,
          count.findings};
}

int require_gpus(int wanted, int runtime_version, const Given& given) {
  runtime_version = api_version_of(runtime_version);
  if (runtime_version != 0 && runtime_version < 1000) {
    throw usage_error(fmt::format("{} is not a runtime version.", runtime_version),
                      "Pass CUDART_VERSION, such as 13000, or HIP_VERSION.");
  }
  Request request = request_of(given);
  insist_on_asking(request.settings);
  const Survey survey = take_survey(request, Purpose::count);
  Count count = count_usable(survey, false);
  require(count, survey, wanted,
          runtime_version > 0 ? std::optional(runtime_version) : std::nullopt);

  const auto error = std::ranges::find(count.findings, Severity::error, &Finding::severity);
  if (error != count.findings.end()) throw Error(*error);
  return static_cast<int>(count.tally.count);
}

void check_order(const Given& given) {
  const Survey survey = take_survey(request_of(given), Purpose::diagnosis);
  if (survey.view().status == Status::broken) throw Error(first_cause(survey));
  if (const auto mismatch = order_mismatch(survey, survey.vendor)) throw Error(*mismatch);
  if (survey.view().doubt != Doubt::mixed_models || survey.view().answer) return;
  throw Error("prediction-uncertain",
              "CUDA's order among GPUs of different models is known only by asking it.",
              "export CUDA_DEVICE_ORDER=PCI_BUS_ID");
}

Plan plan(int ranks, const Given& given) {
  return plan_node(request_of(given, plan_groups), ranks).plan;
}

Seat take_seat(const Given& given) {
  SeatInProgress seat(given, false);
  return seat.take(seat.launchers_peers());
}

std::string record(const Given& given, const std::optional<Numbers>& numbers) {
  return record_text(observe_caller(request_of(given, record_groups), numbers));
}

std::string write_record(const std::string& folder, const Given& given) {
  const Request request = request_of(given, record_groups);
  return save_record(request.helpers, folder, observe_caller(before_writing(request), {}));
}

SeatInProgress::SeatInProgress(const Given& given, bool numbered_later)
    : request_(seat_request(given)),
      self_(identify_caller(request_, numbered_later)),
      survey_(take_survey(request_, Purpose::selected_seat)) {
  if (survey_.view().grant.empty()) throw Error(first_cause(survey_));
}

Peers SeatInProgress::launchers_peers() const {
  return peers_from_launcher(survey_, self_, request_.settings);
}

std::pair<Offer, Peers> SeatInProgress::offer() const {
  return make_offer(survey_, self_, request_.settings);
}

Seat SeatInProgress::take(const Peers& peers) {
  Decision decision = find_seats(request_, survey_, peers);
  select_by_ordinal(decision.plan.seats.front());

  const std::lock_guard lock(taken().mutex);
  const Seat& seat = taken().seat.emplace(apply_seat(decision, request_.settings));
  if (decision.rebinds) {
    taken().before_binding = self_.process.cpus;
    taken().after_binding = seat.cpus;
  }
  return seat;
}

}  // namespace gpuseat::api
