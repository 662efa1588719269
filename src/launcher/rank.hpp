// Who this process is in its job.
#pragma once

#include <optional>
#include <string>

#include "launcher/launchers.hpp"
#include "model/process.hpp"

namespace gpuseat {

struct Rank {
  const Launcher* launcher = &no_launcher();
  std::optional<int> rank;
  std::optional<int> size;
  int local_rank = 0;
  std::optional<int> local_size;
  bool given = false;  ///< the caller named the local size
  std::string job;     ///< from the launcher's variables; empty if they name none
};

/// A process in its job.
struct Identity {
  Process process;
  Rank rank;
};

/// LocalNumbers holds a local rank and size that replace those of the launcher, where they are set.
struct LocalNumbers {
  std::optional<int> rank, size;
};

/// All four numbers come from the innermost launcher. Throws if they are malformed or incomplete.
Rank identify_rank(const Environment& environment, const Process& process, const Settings& settings,
                   LocalNumbers given = {});
/// Whether identify_rank() needs the process's ancestors to tell which launcher is innermost.
bool launchers_nest(const Environment& environment);
/// The nearest ancestor that is this launcher's daemon, or null.
const Ancestor* find_daemon(const Launcher& launcher, const Process& process);

/// Returns "PID@START_TIME" of the process that started this node's ranks, or an empty string if
/// that process is unknown.
std::string launch_of(const Identity& self);

/// Returns a name for the rank's launch, which is the same on every node of that launch.
std::string launch_name(const Identity& self, const std::string& host);

}  // namespace gpuseat
