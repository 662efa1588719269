// These types define one row of the catalogue of gpuseat's notes, warnings and errors (findings).
#pragma once

#include <string_view>

namespace gpuseat {

/// Failure classifies an error that ends a command or a library call. It determines the command's
/// exit status and the status that the C API returns.
enum class Failure {
  bad_input,     ///< The input is invalid. The exit status is 2 (in C, GPUSEAT_BAD_ARGUMENT).
  unknown_rank,  ///< The rank is unknown. The exit status is 1 (in C, GPUSEAT_BAD_ARGUMENT).
  no_gpu,        ///< Too few GPUs are usable. The exit status is 1 (in C, GPUSEAT_NO_GPU).
  broken,        ///< A GPU or driver is broken. The exit status is 1 (in C, GPUSEAT_BROKEN).
  no_answer,     ///< gpuseat itself failed. The exit status is 2 (in C, GPUSEAT_FAILED).
  other,         ///< Any other error occurred. The exit status is 1 (in C, GPUSEAT_FAILED).
};

/// Scope states which ranks would all detect the same problem. Only the first of those ranks prints
/// it, so that the job's log has it once.
enum class Scope {
  node,  ///< All the ranks of the node detect the problem.
  mask,  ///< The ranks that were given the same GPUs detect the problem.
  plan,  ///< The ranks whose placement was computed together detect the problem.
  rank,  ///< The problem concerns one rank, so each rank prints its own.
};

/// A Code describes one kind of note, warning or error. `name` is stable, such as "no-driver".
struct Code {
  std::string_view name;
  Failure failure;
  Scope scope;
  std::string_view cause;
  /// `fix` is the general advice for this code. A reported finding may carry a more specific fix.
  std::string_view fix;
  /// `always_printed` is true if `gpuseat run` and `gpuseat lease` print the finding even when it
  /// is only a note, because their result would otherwise surprise the user.
  bool always_printed = false;
};

}  // namespace gpuseat
