#include "launcher/rank.hpp"

#include <algorithm>

#include <gpuseat/finding.hpp>

#include "launcher/slurm.hpp"
#include "model/limits.hpp"
#include "model/text.hpp"

namespace gpuseat {
namespace {

constexpr const char* override_fix =
    "Name the launcher with --launcher, or give --local-rank and --local-size.";

bool is_present(const Launcher& launcher, const Environment& environment) {
  if (!std::ranges::all_of(launcher.identified_by,
                           [&](auto name) { return !environment.get(name).empty(); })) {
    return false;
  }
  if (launcher.name == "slurm") return slurm::in_step(environment);
  // Slurm's cray_shasta plugin sets PALS's names too.
  if (launcher.name == "pals" && slurm::in_step(environment)) {
    return environment.get("PALS_RANKID") != environment.get("SLURM_PROCID");
  }
  // PyTorch's own scripts use -1 for "not distributed".
  return launcher.name != "generic" || environment.get("LOCAL_RANK") != "-1";
}

std::string_view first_value(const Environment& environment, const Names& names) {
  const auto set = std::ranges::find_if(names, [&](auto name) { return environment.has(name); });
  return set != names.end() ? environment.get(*set) : "";
}

/// A wrapper may copy a rank's numbers into another launcher's variables. Left-over ones differ.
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
    // The table's order is a guess, which the process tree overrules where it shows both.
    const Ancestor* own = find_daemon(launcher, process);
    const Ancestor* rival = find_daemon(*chosen, process);
    const bool started_by_srun = launcher.name == "slurm" &&
                                 parse_number(environment.get("SLURM_TASK_PID")) == process.pid &&
                                 !process.ancestors.empty() &&
                                 process.ancestors.front().name == "slurmstepd";
    // No launcher can stand between a daemon and its own child.
    const bool rival_left_over = own != nullptr && own == process.ancestors.data() &&
                                 rival == nullptr && numbers_differ(launcher, *chosen, environment);
    if (started_by_srun || rival_left_over || (own != nullptr && rival != nullptr && own < rival))
      chosen = &launcher;
  }
  return chosen != nullptr ? *chosen : no_launcher();
}

std::optional<int> read_number(const Environment& environment, const Names& names) {
  for (const auto name : names) {
    const auto value = environment.get(name);
    if (value.empty()) continue;
    const auto number = parse_number(trim(value));
    if (number && *number >= 0) return number;
    throw Error("bad-rank", fmt::format("{}={} is not a rank or a size.", name, excerpt(value)),
                fmt::format("Unset {} if it is left over. {}", name, override_fix));
  }
  return std::nullopt;
}

/// A rank of some job that no launcher in the table accounts for must not pass for rank 0 of 1.
void refuse_stray_rank(const Environment& environment) {
  struct Sign {
    const char* rank;
    const char* size;
  };
  for (const auto [rank, size] :
       {Sign{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, Sign{"PMI_RANK", "PMI_SIZE"},
        Sign{"PMI_ID", "PMI_SIZE"}, Sign{"PMIX_RANK", "PMIX_SIZE"},
        Sign{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
        Sign{"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"}, Sign{"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
        Sign{"RANK", "WORLD_SIZE"}, Sign{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    const std::string_view name = rank;
    if (environment.get(rank).empty()) continue;
    if (name == "SLURM_PROCID" && !slurm::in_step(environment)) continue;
    if (name == "RANK" && !environment.has(size)) continue;  // too common a word on its own
    if (environment.get(size) == "1") return;
    throw Error("local-rank-unknown",
                fmt::format("This is rank {} of a job ({}), but nothing says which rank it is on "
                            "this node.",
                            excerpt(environment.get(rank)), rank),
                "Give --local-rank and --local-size, or --launcher none if the variable is left "
                "over.");
  }
}

void validate(const Rank& rank) {
  if (rank.local_size && (*rank.local_size < 1 || *rank.local_size > limits::local_ranks)) {
    throw Error("bad-rank", fmt::format("A node can't have {} ranks.", *rank.local_size),
                fmt::format("Give a --local-size from 1 to {}.", limits::local_ranks));
  }
  const int size = rank.local_size.value_or(limits::local_ranks);
  if (rank.local_rank < 0 || rank.local_rank >= size) {
    throw Error("bad-rank",
                fmt::format("Local rank {} is not one of {} ranks, which count from 0 to {}.",
                            rank.local_rank, size, size - 1),
                override_fix);
  }
}

bool asks_for_binding(std::string_view value) { return !lower(value).starts_with("none"); }

/// Open MPI's --map-by can carry a binding: PE=4, pe-list=0,2 or a rankfile.
bool maps_cpus(std::string_view mapping) {
  const std::string text = lower(mapping);
  return contains(text, "pe=") || contains(text, "pe-list") || contains(text, "rankfile");
}

bool has_binding_flag(const Launcher& launcher, const std::vector<std::string>& arguments) {
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string_view word = arguments[i];
    if (word == "gpuseat" || word.ends_with("/gpuseat")) break;  // the rest is the program's
    if (!word.starts_with('-')) continue;
    const auto equals = word.find('=');
    // Open MPI takes its long flags with one dash too.
    const std::string flag =
        (word.starts_with("--") ? "" : "-") + std::string(word.substr(0, equals));
    std::string_view value = i + 1 < arguments.size() ? std::string_view(arguments[i + 1]) : "";
    if (equals != std::string_view::npos) value = word.substr(equals + 1);
    if (flag == "--map-by" && maps_cpus(value)) return true;
    if (std::ranges::count(launcher.binding_flags, flag) > 0 && asks_for_binding(value))
      return true;
  }
  return false;
}

}  // namespace

bool launchers_nest(const Environment& environment) {
  return std::ranges::count_if(launchers(), [&](const Launcher& launcher) {
           return is_present(launcher, environment);
         }) > 1;
}

const Ancestor* find_daemon(const Launcher& launcher, const Process& process) {
  for (const Ancestor& ancestor : process.ancestors) {
    if (std::ranges::count(launcher.daemons, ancestor.name) > 0) return &ancestor;
  }
  return nullptr;
}

Rank identify_rank(const Environment& environment, const Process& process,
                   const SeatOptions& options) {
  const bool detect = options.launcher.empty() || options.launcher == "auto";
  const Launcher& launcher =
      detect ? innermost(environment, process) : launcher_named(options.launcher);
  const bool alone = &launcher == &no_launcher();
  if (alone && detect && !options.local_rank) refuse_stray_rank(environment);

  Rank rank;
  rank.launcher = &launcher;
  rank.given = options.local_size.has_value();
  rank.rank = read_number(environment, launcher.rank);
  rank.size = read_number(environment, launcher.size);
  for (const auto name : launcher.job) {
    if (environment.has(name))
      rank.job += (rank.job.empty() ? "" : ".") + escaped(environment.get(name));
  }

  auto local_rank =
      options.local_rank ? options.local_rank : read_number(environment, launcher.local_rank);
  rank.local_size = options.local_size;
  if (!rank.local_size) {
    rank.local_size = launcher.name == "slurm" ? slurm::local_size(environment)
                                               : read_number(environment, launcher.local_size);
  }
  if (alone && !local_rank && rank.local_size.value_or(1) == 1) {
    rank.rank = 0;
    rank.size = 1;
  }
  if (rank.size == 1 && !options.local_rank && !rank.local_size) rank.local_size = 1;
  if (rank.local_size == 1 && !local_rank) local_rank = 0;
  if (!local_rank && rank.local_size.value_or(1) > 0) {
    throw Error("local-rank-unknown",
                alone ? "The local size is given, but no local rank."
                      : fmt::format("{} is not set, so this rank's place on its node is unknown.",
                                    launcher.local_rank.front()),
                override_fix);
  }
  rank.local_rank = local_rank.value_or(0);
  validate(rank);
  return rank;
}

bool has_user_binding(const Launcher& launcher, const Environment& environment,
                      const Process& process) {
  if (launcher.name == "slurm") return slurm::has_user_binding(environment);
  for (const auto name : launcher.binding_variables) {
    if (environment.has(name) && asks_for_binding(environment.get(name))) return true;
  }
  if (launcher.name == "openmpi" &&
      (maps_cpus(environment.get("OMPI_MCA_rmaps_base_mapping_policy")) ||
       maps_cpus(environment.get("PRTE_MCA_rmaps_default_mapping_policy")))) {
    return true;
  }
  return process.daemon && has_binding_flag(launcher, process.daemon->arguments);
}

}  // namespace gpuseat
