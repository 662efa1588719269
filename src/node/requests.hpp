// What the command and the library both do: each reads the world, and hands it to the pure rules.
#pragma once

#include <gpuseat/seat.hpp>

#include "launcher/rank.hpp"
#include "node/surveying.hpp"
#include "placement/seating.hpp"

namespace gpuseat {

struct NodePlan {
  Survey survey;
  Plan plan;
};
/// Throws, with the cause, if there is no usable GPU or the request can't be met.
NodePlan plan_node(const Caller& caller, const PlanOptions& options, int ranks);

Identity identify(const Environment& environment, int pid, const SeatOptions& options);

/// For a process whose masks stay as they are, so that it can have only what it sees. Throws, with
/// the cause, if that is nothing.
Survey survey_present_view(const Caller& caller, const Options& options);
/// Throws if the machine is another node's file.
void check_bindable(const Machine& machine, Bind bind);
/// The survey has a usable GPU.
Seating seat_in(const Survey& survey, const Identity& self, const SeatOptions& options, Bind bind);

struct TakenSeat {
  Survey survey;
  /// None if there is no usable GPU.
  std::optional<Seating> seating;
};
/// Works out the seat of a rank that will export it, and binds this process.
TakenSeat claim_seat(const Caller& caller, const Identity& self, const SeatOptions& options,
                     Bind bind, Scope scope);
/// Binds this process to the seat's CPUs, if they are to replace the inherited ones.
void bind_to(Seating& seating, Bind bind);

}  // namespace gpuseat
