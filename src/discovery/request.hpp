// One command or library call, with its settings resolved and its deadline running.
#pragma once

#include "os/subprocess.hpp"
#include "settings/settings.hpp"

namespace gpuseat {

/// The commands and calls that only inspect a node take these settings.
inline const CommandSettings inspect_settings{{Group::machine, Group::look, Group::deadline}};
/// `topo` also uses a machine file that the site's file names.
inline const CommandSettings topo_settings{
    {Group::machine, Group::sites_machine, Group::look, Group::deadline}};

/// The process that asks.
struct Caller {
  Environment environment;
  std::string helper;  ///< the gpuseat program
};

struct Request {
  const Settings settings;
  Helpers helpers;
  /// The kernel's, or the copy of another node's that GPUSEAT_SYSROOT names.
  Files files;

  [[nodiscard]] const Environment& environment() const { return helpers.environment; }
  /// Returns the same request with other helpers, which may have another deadline.
  [[nodiscard]] Request with(Helpers other) const { return {settings, std::move(other), files}; }
};

/// Reads the site's file. Throws if a choice or a variable is bad, but not for a fault of that
/// file.
Request make_request(const Caller& caller, const Choices& choices, const CommandSettings& command,
                     Language language);

}  // namespace gpuseat
