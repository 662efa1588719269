#include <unistd.h>

#include <algorithm>

#include "launcher/mpmd.hpp"
#include "launcher/outer_seat.hpp"
#include "launcher/scheduler.hpp"
#include "os/affinity.hpp"
#include "os/files.hpp"
#include "os/process.hpp"
#include "seat/seating.hpp"

namespace gpuseat {
namespace {

/// Returns the command line of the launcher that started this rank, or an empty list if that
/// command is not found on this node.
std::vector<std::string> read_launch_line(const Environment& environment, const Identity& self) {
  const Launcher& launcher = *self.rank.launcher;
  for (const ProcessStat& ancestor : self.process.ancestors) {
    if (std::ranges::count(launcher.commands, ancestor.name) > 0)
      return read_arguments(ancestor.pid);
  }
  // srun is not an ancestor of its tasks. It starts just before their parent (slurmstepd) does, so
  // it is searched for among the pids just below that parent's.
  const auto pid = parse_number(environment.get(launcher.task_pid_variable));
  const auto task = pid && self.rank.local_size > 1 ? read_process(*pid) : std::nullopt;
  const auto command =
      task ? find_shortly_before(task->parent, launcher.commands.front()) : std::nullopt;
  return command ? read_arguments(*command) : std::vector<std::string>{};
}

/// Returns the name of the launcher's process that started process `pid`, or an empty string.
std::string find_lost_launcher(int pid) {
  for (const ProcessStat& ancestor : read_ancestors(pid)) {
    // A Flux broker removes its own launcher's variables, and starts a batch script that is no
    // rank.
    if (ancestor.name.starts_with("flux-broker")) return "";
    for (const Launcher& launcher : launchers()) {
      if (std::ranges::count(launcher.daemons, ancestor.name) > 0 ||
          (launcher.step_process == ancestor.name &&
           names_job_step(join(read_arguments(ancestor.pid), " "))))
        return ancestor.name;
    }
  }
  // A container with its own PID namespace hides the ancestors, but stays in the step's cgroup.
  const std::string cgroups = Files().text(fmt::format("/proc/{}/cgroup", pid));
  return names_job_step(cgroups) ? scheduler_job({}).advice.title : "";
}

/// Returns whether this process seems to be a worker that the launcher's rank has started. A worker
/// that calls the library runs the same program as one of its ancestors within the rank. The
/// command cannot tell a worker from a rank by that name, so any such ancestor makes it a worker.
bool is_started_by_rank(const Identity& self, const Settings& settings) {
  const Launcher& launcher = *self.rank.launcher;
  const auto ancestors = read_ancestors(self.process.pid);
  const auto starter = std::ranges::find_if(ancestors, [&](const ProcessStat& each) {
    return each.name == launcher.step_process ||
           std::ranges::count(launcher.daemons, each.name) > 0;
  });
  if (starter == ancestors.end()) return false;
  const std::string name = read_process(self.process.pid).value_or(ProcessStat{}).name;
  return std::any_of(ancestors.begin(), starter, [&](const ProcessStat& each) {
    return settings.language == Language::command || each.name == name;
  });
}

Identity read_identity(const Environment& environment, int pid, const Settings& settings,
                       LocalNumbers given) {
  Identity self{{pid, affinity_of(pid == ::getpid() ? 0 : pid)}, {}};
  Process& process = self.process;
  const bool nested = launchers_nest(environment);
  if (nested) process.ancestors = read_ancestors(pid);
  self.rank = identify_rank(environment, process, settings, given);
  if (!self.rank.launcher->daemons.empty()) {
    if (!nested) process.ancestors = read_ancestors(pid);
    if (const ProcessStat* daemon = find_daemon(*self.rank.launcher, process))
      process.daemon = read_daemon(*daemon);
  }
  self.rank.repeats_launcher = self.rank.given && has_launchers_numbers(self.rank, environment) &&
                               !is_started_by_rank(self, settings);
  if (self.rank.launcher == &no_launcher() && !given.rank && settings.on_gpu.empty() &&
      find_launcher(settings.launcher) == nullptr)
    process.lost_launcher = find_lost_launcher(pid);
  process.launch_line = read_launch_line(environment, self);
  if (const auto path = programs_file_in(process.launch_line))
    process.programs_file = Files().text(*path);
  process.memory = memory_policy();
  if (settings.rebind) process.cpuset = own_cpuset();
  return self;
}

}  // namespace

Identity identify(const Environment& environment, int pid, const Settings& settings,
                  std::optional<LocalNumbers> numbers) {
  const LocalNumbers given =
      numbers.value_or(LocalNumbers{settings.local_rank, settings.local_size});
  // An outer `gpuseat run` may have received this rank's local rank and size as flags. It exports
  // them in GPUSEAT_SEAT as "RANK/SIZE", so those numbers are tried first.
  const auto outer = split(environment.get("GPUSEAT_SEAT"), '/');
  if (outer.size() == 2 && !given.rank && !given.size) {
    try {
      Identity self = read_identity(environment, pid, settings,
                                    {parse_number(outer[0]), parse_number(outer[1])});
      if (owns_inherited_seat(environment, self)) return self;
    } catch (const Error&) {
      // The numbers in GPUSEAT_SEAT are invalid for this launcher, so they belong to another rank
      // and are ignored.
    }
  }
  return read_identity(environment, pid, settings, given);
}

std::pair<Identity, std::optional<Finding>> identify_or_warn(const Environment& environment,
                                                             int pid, const Settings& settings) {
  try {
    return {identify(environment, pid, settings), std::nullopt};
  } catch (const Error& error) {
    return {identify({}, pid, {}), as_warning(error)};
  }
}

}  // namespace gpuseat
