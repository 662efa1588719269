// A Code is one row of the catalogue of findings.
#pragma once

#include <string_view>

namespace gpuseat {

/// What it means when a finding ends a command or a call. The exit status and the C status follow
/// from this.
enum class Failure {
  bad_input,     ///< exit 2, GPUSEAT_BAD_ARGUMENT
  unknown_rank,  ///< exit 1, GPUSEAT_BAD_ARGUMENT
  no_gpu,        ///< exit 1, GPUSEAT_NO_GPU
  broken,        ///< exit 1, GPUSEAT_BROKEN
  no_answer,     ///< exit 2, GPUSEAT_FAILED
  other,         ///< exit 1, GPUSEAT_FAILED
};

/// Which ranks would all make the same finding. Only the first of them prints it.
enum class Scope {
  node,  ///< every rank of the node
  mask,  ///< the ranks that were given the same GPUs
  plan,  ///< the ranks whose seats were worked out together
  rank,  ///< this rank alone
};

struct Code {
  std::string_view name;
  Failure failure;
  Scope scope;
  std::string_view cause;
  std::string_view fix;         ///< the usual one; a finding's own fix follows its evidence
  bool always_printed = false;  ///< `run` prints it even as a note, since the seat would surprise
};

}  // namespace gpuseat
