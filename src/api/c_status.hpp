#pragma once

#include <gpuseat/gpuseat.h>

#include "model/catalogue.hpp"

namespace gpuseat {

/// Returns the C status for a call that failed with the finding code `code`.
inline gpuseat_status c_status_of(std::string_view code) {
  switch (code_named(code).failure) {
    case Failure::bad_input:
    case Failure::unknown_rank: return GPUSEAT_BAD_ARGUMENT;
    case Failure::no_gpu: return GPUSEAT_NO_GPU;
    case Failure::broken: return GPUSEAT_BROKEN;
    case Failure::no_answer:
    case Failure::other: break;
  }
  return GPUSEAT_FAILED;
}

}  // namespace gpuseat
