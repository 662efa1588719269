#include "launcher/rank.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "launcher/slurm.hpp"

namespace gpuseat {
namespace {

std::string numbering_settings(const Settings& settings) {
  return settings.spell("--local-rank") + " and " + settings.spell("--local-size");
}

std::string override_fix(const Settings& settings) {
  return fmt::format("Name the launcher with {}, or give {}.", settings.spell("--launcher"),
                     numbering_settings(settings));
}

bool is_present(const Launcher& launcher, const Environment& environment) {
  const auto is_set = [&](auto name) { return !environment.get(name).empty(); };
  return std::ranges::all_of(launcher.identified_by, is_set) &&
         (launcher.confirms == nullptr || launcher.confirms(environment));
}

std::string_view first_value(const Environment& environment, const Names& names) {
  const auto set = std::ranges::find_if(names, [&](auto name) { return environment.has(name); });
  return set != names.end() ? environment.get(*set) : "";
}

/// Returns whether two launchers' variables disagree on the local rank or the local size. Values
/// that a wrapper script copied from one launcher to the other agree, and stale values differ.
bool numbers_differ(const Launcher& one, const Launcher& other, const Environment& environment) {
  return std::ranges::any_of(std::array{&Launcher::local_rank, &Launcher::local_size},
                             [&](auto names) {
                               const auto first = first_value(environment, one.*names);
                               const auto second = first_value(environment, other.*names);
                               return !first.empty() && !second.empty() && first != second;
                             });
}

const Launcher& innermost(const Environment& environment, const Process& process) {
  const Launcher* chosen = nullptr;
  for (const Launcher& launcher : launchers()) {
    if (!is_present(launcher, environment)) continue;
    if (chosen == nullptr) chosen = &launcher;
    // The order of launchers() is only a guess at which one is innermost. The process tree
    // overrides that guess when it contains the daemons of both launchers.
    const ProcessStat* daemon = find_daemon(launcher, process);
    const ProcessStat* chosen_daemon = find_daemon(*chosen, process);
    const bool is_parent =
        launcher.is_parent != nullptr && launcher.is_parent(environment, process);
    // If this launcher's daemon is the process's direct parent, no other launcher can be in
    // between. Conflicting variables of the launcher chosen so far must then be stale.
    const bool chosen_is_stale = daemon != nullptr && daemon == process.ancestors.data() &&
                                 chosen_daemon == nullptr &&
                                 numbers_differ(launcher, *chosen, environment);
    if (is_parent || chosen_is_stale ||
        (daemon != nullptr && chosen_daemon != nullptr && daemon < chosen_daemon))
      chosen = &launcher;
  }
  return chosen != nullptr ? *chosen : no_launcher();
}

std::optional<int> read_number(const Environment& environment, const Names& names,
                               const Settings& settings) {
  for (const auto name : names) {
    const auto value = environment.get(name);
    if (value.empty()) continue;
    const auto number = parse_number(trim(value));
    if (number && *number >= 0) return number;
    throw Error("bad-rank"_code,
                fmt::format("{}={} is not a valid rank or size.", name, excerpt(value)),
                fmt::format("Unset {} if it is left over from another job. {}", name,
                            override_fix(settings)));
  }
  return std::nullopt;
}

/// Throws if the environment shows that this process is a rank of a parallel job, although no known
/// launcher matched. Such a process must not be treated as rank 0 of 1.
void reject_unknown_launcher(const Environment& environment, const Settings& settings) {
  using Pair = std::pair<std::string_view, std::string_view>;
  for (const auto& [rank, size] :
       {Pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, Pair{"PMI_RANK", "PMI_SIZE"},
        Pair{"PMI_ID", "PMI_SIZE"}, Pair{"PMIX_RANK", "PMIX_SIZE"},
        Pair{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
        Pair{"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"}, Pair{"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
        Pair{"HOROVOD_RANK", "HOROVOD_SIZE"}, Pair{"ALPS_APP_PE", ""},
        Pair{"AMUDP_WORKER_ARGS", ""}, Pair{"RANK", "WORLD_SIZE"},
        Pair{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (environment.get(rank).empty()) continue;
    if (rank == "SLURM_PROCID" && !slurm::in_step(environment)) continue;
    // RANK is too common a variable name to indicate a parallel job unless WORLD_SIZE is set too.
    if (rank == "RANK" && !environment.has(size)) continue;
    if (environment.get(size) == "1") return;
    throw Error(
        "local-rank-unknown"_code,
        fmt::format("This process is a rank of a job ({}={}), but its local rank is unknown.", rank,
                    excerpt(environment.get(rank))),
        fmt::format("Give {}, or {} if the variable is left over from another job.",
                    numbering_settings(settings), settings.spell("--launcher", "none")));
  }
}

void validate(const Rank& rank, const Settings& settings, LocalNumbers given) {
  if (rank.local_size && (*rank.local_size < 1 || *rank.local_size > limits::local_ranks)) {
    throw Error("bad-rank"_code, fmt::format("A node can't have {} ranks.", *rank.local_size),
                fmt::format("Give {} a value from 1 to {}.", settings.spell("--local-size"),
                            limits::local_ranks));
  }
  const int size = rank.local_size.value_or(limits::local_ranks);
  if (rank.local_rank < 0 || rank.local_rank >= size) {
    throw Error("bad-rank"_code,
                fmt::format("Local rank {} is out of range: {} ranks are numbered from 0 to {}.",
                            rank.local_rank, size, size - 1),
                given.rank && given.size
                    ? fmt::format("Correct {} or {}.", settings.name_as_set("--local-rank"),
                                  settings.name_as_set("--local-size"))
                    : override_fix(settings));
  }
}

/// Returns a job's id in ASCII. Flux starts its ids with U+0192, and accepts an "f" in its place.
std::string printable_id(std::string_view id) {
  constexpr std::string_view flux_prefix = "\u0192";
  return id.starts_with(flux_prefix) ? "f" + escaped(id.substr(flux_prefix.size())) : escaped(id);
}

std::string name_of_process(const ProcessStat& process) {
  return fmt::format("{}@{}", process.pid, process.start_time);
}

}  // namespace

bool launchers_nest(const Environment& environment) {
  return std::ranges::count_if(launchers(), [&](const Launcher& launcher) {
           return is_present(launcher, environment);
         }) > 1;
}

const ProcessStat* find_daemon(const Launcher& launcher, const Process& process) {
  for (const ProcessStat& ancestor : process.ancestors) {
    if (std::ranges::count(launcher.daemons, ancestor.name) > 0) return &ancestor;
  }
  return nullptr;
}

Rank identify_rank(const Environment& environment, const Process& process, const Settings& settings,
                   LocalNumbers given) {
  const Launcher* named = find_launcher(settings.launcher);
  const Launcher& launcher = named != nullptr ? *named : innermost(environment, process);
  const bool alone = &launcher == &no_launcher();
  // A process that was given its GPU needs no local rank.
  const bool needs_rank = settings.on_gpu.empty();
  if (alone && named == nullptr && !given.rank && needs_rank)
    reject_unknown_launcher(environment, settings);

  Rank rank{.launcher = &launcher,
            .rank = read_number(environment, launcher.rank, settings),
            .size = read_number(environment, launcher.size, settings),
            .local_size = given.size,
            .given = given.size.has_value(),
            .job = printable_id(raw_job_id(launcher, environment))};

  auto local_rank =
      given.rank ? given.rank : read_number(environment, launcher.local_rank, settings);
  if (!rank.local_size) {
    rank.local_size = launcher.count_local_ranks != nullptr
                          ? launcher.count_local_ranks(environment)
                          : read_number(environment, launcher.local_size, settings);
  }
  if (alone && !local_rank && rank.local_size.value_or(1) == 1) {
    rank.rank = 0;
    rank.size = 1;
  }
  if (rank.size == 1 && !given.rank && !rank.local_size) rank.local_size = 1;
  if (rank.local_size == 1 && !local_rank) local_rank = 0;
  if (!local_rank && needs_rank && rank.local_size.value_or(1) > 0) {
    throw Error("local-rank-unknown"_code,
                alone ? "The local size is given, but no local rank."
                      : fmt::format("{} is not set, so this process's local rank is unknown.",
                                    launcher.local_rank.front()),
                override_fix(settings));
  }
  rank.local_rank = local_rank.value_or(0);
  validate(rank, settings, given);
  return rank;
}

bool has_launchers_numbers(const Rank& rank, const Environment& environment) {
  const Launcher& launcher = *rank.launcher;
  const auto size = launcher.count_local_ranks != nullptr
                        ? launcher.count_local_ranks(environment)
                        : parse_number(first_value(environment, launcher.local_size));
  return size == rank.local_size &&
         parse_number(first_value(environment, launcher.local_rank)) == rank.local_rank;
}

std::string launcher_process_id(const Identity& self) {
  if (self.process.daemon) return name_of_process(self.process.daemon->process);
  const auto& ancestors = self.process.ancestors;
  const auto name = self.rank.launcher->step_process;
  const auto step = std::ranges::find(ancestors, name, &ProcessStat::name);
  return step != ancestors.end() && !name.empty() ? name_of_process(*step) : "";
}

std::string launch_name(const Identity& self, const std::string& host) {
  const Process& process = self.process;
  std::string name = self.rank.job;
  if (name.empty() && process.daemon) {
    // Hydra exports no job id. Every proxy daemon receives the address that mpiexec listens on, so
    // that address identifies the job.
    const auto& words = process.daemon->arguments;
    const auto flag = std::ranges::find(words, "--control-port");
    if (words.end() - flag > 1) name = *(flag + 1);
  }
  if (self.rank.launcher == &no_launcher()) {
    // Ranks that have no launcher count as one job if they have the same parent process.
    const bool siblings = self.rank.local_size != 1 && !process.ancestors.empty();
    return fmt::format("{}:{}", host, siblings ? process.ancestors.front().pid : process.pid);
  }
  return fmt::format("{}{}{}", self.rank.launcher->name, name.empty() ? "" : ":", name);
}

}  // namespace gpuseat
