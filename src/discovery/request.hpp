// One command or library call, with its settings resolved and its deadline running.
#pragma once

#include "os/subprocess.hpp"
#include "settings/settings.hpp"

namespace gpuseat {

/// The process that asks.
struct Caller {
  Environment environment;
  std::string helper;  ///< the gpuseat program
};

struct Request {
  Settings settings;
  Helpers helpers;
  /// The kernel's, or the copy of another node's that GPUSEAT_SYSROOT names.
  Files files;

  [[nodiscard]] const Environment& environment() const { return helpers.environment; }
};

/// Reads the site's file. Throws if a choice or a variable is bad, but not for a fault of that
/// file.
Request make_request(const Caller& caller, const Choices& choices, const Groups& groups,
                     Language language);

}  // namespace gpuseat
