#include "seat/find_seats.hpp"

#include <algorithm>

#include "discovery/read_machine.hpp"
#include "discovery/rules/diagnosis.hpp"
#include "os/affinity.hpp"
#include "os/process.hpp"
#include "placement/details.hpp"
#include "placement/review_links.hpp"
#include "vendor/backend.hpp"

namespace gpuseat {
namespace {

void check_bindable(const Machine& machine, const Settings& settings) {
  if (settings.bind == Bind::none || machine.live() || machine.host == host_name()) return;
  throw usage_error(
      fmt::format("The machine file {} describes another node, so its CPUs can't be bound here.",
                  shell_word(machine.file)),
      fmt::format("Use {}, or leave out {}.", settings.spell("--bind", "none"),
                  settings.blame("--machine")));
}

/// The CPUs that a plan divides.
CpuSet pool_to_plan(const Request& request, const Machine& machine) {
  // A copied tree is another node's, as a machine file is: this process's affinity means nothing
  // there.
  const bool this_node = machine.live() && request.files.root().empty();
  const auto& named = request.settings.cpus;
  if (!named) return this_node ? affinity_of(0) : machine.cpus;
  const CpuSet available = this_node ? own_cpuset() & machine.cpus : machine.cpus;
  if (available.includes(*named)) return *named;
  throw usage_error(
      fmt::format("Not all of the CPUs {} are there to use.", excerpt(named->to_string())),
      fmt::format("Choose from {}.", available.to_string()));
}

}  // namespace

void check_compute_modes(const Request& request, Survey& survey, Decision& decision) {
  if (decision.shared.empty() || request.settings.assume_shareable || survey.view().mps ||
      !traits_of(survey.vendor).has_compute_modes)
    return;
  Management& management = survey.machine.driver(survey.vendor).management;
  if (survey.machine.live() && management == Management::unasked) {
    try {
      backend_of(survey.vendor)
          .read_compute_modes(request.helpers, decision.shared, survey.machine);
    } catch (const Error&) {
      management = Management::failed;  // no helper started
    }
  }
  refuse_exclusive_gpus(decision, survey);
  if (survey.machine.live() && management != Management::ok)
    decision.plan.findings.push_back(unknown_compute_modes(survey));
}

Decision find_seats(const Request& request, Survey& survey, const Peers& peers) {
  if (peers.own && !survey.view().grant.empty()) check_bindable(survey.machine, request.settings);
  if (links_matter(survey, peers, request.settings))
    add_links(survey.machine, request, survey.vendor);
  Decision decision = decide(survey, peers, request.settings);
  if (request.settings.serials) {
    const std::vector<Device> decided_on = survey.granted_gpus();
    add_details(survey, request);
    add_details_to_seats(decision.plan, decided_on, survey);
  }
  if (!request.settings.mps) check_compute_modes(request, survey, decision);
  return decision;
}

NodePlan plan_node(Request request, int ranks) {
  // A plan changes nothing, so it is where a site checks its file.
  if (!request.settings.findings.empty()) throw Error(request.settings.findings.front());
  if (!request.settings.origin_of("--serials")) request.settings.serials = true;
  Survey survey = take_survey(request, Purpose::exported_seat);
  Decision decision = find_seats(
      request, survey, planned_peers(survey, ranks, pool_to_plan(request, survey.machine)));
  return {std::move(survey), std::move(decision.plan)};
}

}  // namespace gpuseat
