// How many GPUs a process can use, and whether that is enough.
#pragma once

#include <optional>
#include <string_view>

#include "model/scan.hpp"

namespace gpuseat {

struct Count {
  Runtime runtime{};
  RuntimeCount tally;
  /// With a count of 0, the first is the cause. It is an error only if the runtime is broken.
  Findings findings;
};

/// Of the chosen vendor's runtime, or of SYCL over them all.
Count count_usable(const Scan& scan, bool sycl);
/// Of the chosen vendor's GPUs on the node, hidden ones too.
Count count_present(const Scan& scan);

/// "13.0" as 13000, as CUDART_VERSION has it. Throws if it is not a version.
int parse_runtime_version(std::string_view text);
/// Puts an error first if there are fewer than `wanted`, or the driver is too old for `version`.
void require(Count& count, const Scan& scan, int wanted, std::optional<int> version);

}  // namespace gpuseat
