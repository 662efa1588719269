// These functions compare gpuseat's predictions with what the real GPU runtime shows. They name
// each GPU by its smi index.
#pragma once

#include <functional>
#include <set>
#include <utility>

#include <gpuseat/seat.hpp>

#include "doctor/rules/comparison.hpp"
#include "model/scan.hpp"

namespace gpuseat {

/// A QueryRuntime returns what the real runtime shows once the given variables are changed.
using QueryRuntime = std::function<Answer(const Exports&)>;
/// A PlanRanks returns the plan for a number of ranks. It throws an Error if there is none.
using PlanRanks = std::function<Plan(int ranks)>;

/// PeerAccess holds the runtime's answers on which GPUs can access each other's memory.
struct PeerAccess {
  /// `pairs` holds the ordinals of each GPU and of a peer that it can access.
  std::set<std::pair<std::size_t, std::size_t>> pairs{};
  /// `failure` says why the answers are unknown, and is empty if they are known.
  std::string failure{};
};

/// Compares the GPU behind each ordinal, under this process's own variables.
Comparison compare_order(const Scan& scan, const QueryRuntime& query);
/// Compares the effect of several masks. None of them selects a GPU outside this process's grant.
Comparison compare_masks(const Scan& scan, const QueryRuntime& query);
/// Checks for several numbers of ranks that each seat's variables show exactly that seat's GPUs.
Comparison compare_seats(const Scan& scan, const PlanRanks& plan, const QueryRuntime& query);
/// Checks that each visible GPU can access the GPUs to which gpuseat found a direct link.
Comparison compare_peers(const Scan& scan, const PeerAccess& access);

}  // namespace gpuseat
