// The one way to a seat, for `plan`, `run`, the benchmarks, the library and MPI:
//
//   make_request -> take_survey -> peers from some source -> find_seats -> apply_seat
#pragma once

#include "discovery/take_survey.hpp"
#include "placement/decide.hpp"

namespace gpuseat {

/// The groups of settings that shape a plan, and those that shape a rank's seat.
inline const Groups plan_groups{Group::plan, Group::machine, Group::sites_machine, Group::look,
                                Group::deadline};
inline const Groups seat_groups{Group::plan, Group::rank, Group::machine, Group::look,
                                Group::deadline};

/// Who a process is in its job. Throws if its launcher's variables are malformed or incomplete.
Identity identify(const Environment& environment, int pid, const Settings& settings);

/// Where identify() would throw, this gives the process as if it had no launcher, with a warning.
std::pair<Identity, std::optional<Finding>> identify_or_leave_unnumbered(
    const Environment& environment, int pid, const Settings& settings);

/// Decides, and then asks the management library what the settings and the seats call for. Its
/// answers can refuse a seat and add findings, but never move a rank, so that a front end that asks
/// gives the same seats as one that does not. The survey gains the answers.
Decision find_seats(const Request& request, Survey& survey, const Peers& peers);
/// Throws if ranks would share a GPU that takes only one. With --mps, find_seats() leaves this out.
void check_compute_modes(const Request& request, Survey& survey, Decision& decision);

struct NodePlan {
  Survey survey;
  Plan plan;
};
/// Throws, with the cause, if there is no usable GPU or the settings can't be met.
NodePlan plan_node(Request request, int ranks);

}  // namespace gpuseat
