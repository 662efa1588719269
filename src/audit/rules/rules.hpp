// The rules that judge one job's ranks on one node.
#pragma once

#include <optional>
#include <span>

#include "audit/rules/jobs.hpp"

namespace gpuseat {

struct Verdict {
  Finding finding;  ///< its message starts with the host
  Positions gpus{};
  Positions ranks{};
};

using NodeRule = std::optional<Verdict> (*)(const JobNode&);
std::span<const NodeRule> node_rules();

}  // namespace gpuseat
