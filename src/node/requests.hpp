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

/// This process in its job.
struct Identity {
  Process process;
  Rank rank;
};
Identity identify(const Caller& caller, const SeatOptions& options);

struct TakenSeat {
  Survey survey;
  /// None if there is no usable GPU.
  std::optional<Seating> seating;
};
/// Works out this rank's seat, and changes nothing.
TakenSeat find_seat(const Caller& caller, const Identity& self, const SeatOptions& options,
                    Bind bind, Scope scope);
/// Binds this process to the seat's CPUs, if they are to replace the inherited ones.
void bind_to(Seating& seating, Bind bind);

}  // namespace gpuseat
