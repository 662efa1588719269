// These functions count the GPUs that a process can use, and check that there are enough.
#pragma once

#include <optional>
#include <string_view>

#include "model/scan.hpp"

namespace gpuseat {

/// A Count holds the number of GPUs that one runtime shows, with any errors, warnings and notes.
struct Count {
  Runtime runtime{};
  RuntimeCount tally;
  /// If no GPU was counted, the first of `findings` explains why. Its severity is error only if the
  /// runtime is broken.
  Findings findings;
};

/// Counts the GPUs that the runtime of `scan.vendor` shows to this process. If `sycl` is true, it
/// counts the GPUs of all vendors that SYCL shows instead.
Count count_usable(const Scan& scan, bool sycl);
/// Counts all the node's GPUs of `scan.vendor`, including those that are hidden from this process.
Count count_present(const Scan& scan);

/// Converts a version such as "13.0" to 13000, the encoding of CUDART_VERSION. Throws if `text` is
/// not a version.
int parse_runtime_version(std::string_view text);
/// Puts an error at the front of `count.findings` if fewer than `wanted` GPUs were counted, or if
/// the driver is too old for the runtime version `version`. A driver that can still start such a
/// program gets only a warning.
void require(Count& count, const Scan& scan, int wanted, std::optional<int> version);

}  // namespace gpuseat
