#pragma once

#include <string>

#include "host/files.hpp"
#include "model/environment.hpp"

namespace gpuseat {

/// The process that asks.
struct Caller {
  Environment environment;
  std::string helper;  ///< the gpuseat program

  /// GPUSEAT_SYSROOT names a copy of another node's /proc, /sys and /dev.
  [[nodiscard]] Files files() const {
    return Files(std::string(environment.get("GPUSEAT_SYSROOT")));
  }
};

}  // namespace gpuseat
