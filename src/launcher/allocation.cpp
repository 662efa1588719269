#include "launcher/allocation.hpp"

#include <algorithm>

#include "launcher/rank.hpp"
#include "launcher/slurm.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

bool asks_for_binding(std::string_view value) { return !lower(value).starts_with("none"); }

/// Open MPI's --map-by can carry a binding: PE=4, pe-list=0,2 or a rankfile.
bool maps_cpus(std::string_view mapping) {
  const std::string text = lower(mapping);
  return contains(text, "pe=") || contains(text, "pe-list") || contains(text, "rankfile");
}

/// The word after the first flag of that name, which may have one dash or two.
std::string_view value_after(const std::vector<std::string>& words, std::string_view name) {
  const auto flag = std::ranges::find_if(words, [&](std::string_view word) {
    return word.starts_with('-') && word.substr(word.starts_with("--") ? 2 : 1) == name;
  });
  return words.end() - flag > 1 ? std::string_view(*(flag + 1)) : "";
}

bool has_binding_flag(const Launcher& launcher, const std::vector<std::string>& arguments) {
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string_view word = arguments[i];
    if (word == "gpuseat" || word.ends_with("/gpuseat")) break;  // the rest is the program's
    // Open MPI 5 does not pass on what follows --mca or --prtemca.
    const auto is_parameter = [&](std::string_view name) {
      return name.ends_with(fmt::format("_MCA_{}", word));
    };
    if (i + 1 < arguments.size() && std::ranges::any_of(launcher.binding_variables, is_parameter) &&
        asks_for_binding(arguments[i + 1]))
      return true;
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

bool has_user_binding(const Launch& launch) {
  const Launcher& launcher = *launch.rank.launcher;
  const Environment& environment = launch.scan.environment;
  const auto& daemon = launch.process.daemon;
  const auto asks = [&](const Environment& given) {
    return std::ranges::any_of(launcher.binding_variables, [&](auto name) {
      return given.has(name) && asks_for_binding(given.get(name));
    });
  };
  // Open MPI 5.0 takes its PRTE_ variables out of a rank's environment.
  return asks(environment) || (daemon && (has_binding_flag(launcher, daemon->arguments) ||
                                          (daemon->environment && asks(*daemon->environment))));
}

/// Whether this rank is known to see the GPUs that its launcher does, and so the other ranks too.
bool has_daemons_view(const Launch& launch) {
  const auto& daemon = launch.process.daemon;
  const bool only_gpu = launch.scan.view().gpus.size() == 1;
  // Such launchers put no worker in a container of its own.
  if (!daemon) return only_gpu && launch.rank.launcher->selects_by_local_rank;
  if (!daemon->same_container) return false;
  if (only_gpu) return true;
  const auto& theirs = daemon->environment;
  return theirs && std::ranges::all_of(mask_variables(), [&](const char* name) {
           return theirs->find(name) == launch.scan.environment.find(name);
         });
}

void warn_of_narrowed_daemon(const Launch& launch, Findings& findings) {
  const std::size_t step = slurm::step_gpus(launch.scan.environment);
  const std::size_t job = slurm::job_gpus(launch.scan.environment);
  // Under salloc no variable counts the job's GPUs, but the daemon is one task.
  const bool one_tasks =
      launch.rank.local_size > 1 &&
      parse_number<std::size_t>(launch.scan.environment.get("SLURM_GPUS_PER_TASK")) == step &&
      step < launch.scan.view().gpus.size();
  if (step == 0 || (step >= job && !one_tasks) || launch.granted > step) return;
  findings.push_back(
      {"launcher-narrowed"_code, Severity::warning,
       fmt::format("Slurm gave the MPI launcher's daemon only {} of the job's {}GPUs on this node, "
                   "and its ranks can see no more.",
                   step, job > step ? fmt::format("{} ", job) : ""),
       "Submit with --gpus-per-node in place of --gpus-per-task, or start the ranks with srun."});
}

}  // namespace

Allocation allocation_by_daemon(const Launch& launch) {
  const Launcher& launcher = *launch.rank.launcher;
  const Process& process = launch.process;
  Allocation allocation{.user_binding = has_user_binding(launch)};
  if (launch.granted == 1 && !has_daemons_view(launch))
    allocation.list = Allocation::List::this_rank;
  // Not within the rank's own affinity: Open MPI binds to one core by default.
  if (process.daemon && !process.daemon->cpus.empty()) allocation.pool = process.daemon->cpus;
  if (allocation.pool == process.cpus)
    allocation.cpus.assign(launch.rank.local_size.value_or(0), process.cpus);
  if (!launcher.daemons.empty() && !launcher.selects_by_local_rank)
    warn_of_narrowed_daemon(launch, allocation.findings);
  return allocation;
}

Allocation allocation_by_open_mpi(const Launch& launch) {
  const Environment& environment = launch.scan.environment;
  Allocation allocation = allocation_by_daemon(launch);
  allocation.user_binding = allocation.user_binding ||
                            maps_cpus(environment.get("OMPI_MCA_rmaps_base_mapping_policy")) ||
                            maps_cpus(environment.get("PRTE_MCA_rmaps_default_mapping_policy"));
  const auto& line = launch.process.launch_line;
  const std::string mapping = lower(fmt::format(
      "{} {} {}", environment.get("OMPI_MCA_rmaps_base_mapping_policy"),
      environment.get("PRTE_MCA_rmaps_default_mapping_policy"), value_after(line, "map-by")));
  // Only with PE is every rank known to have asked for as many.
  if (contains(mapping, "pe=") && allocation.pool &&
      launch.process.cpus.size() * launch.rank.local_size.value_or(1) <= allocation.pool->size())
    allocation.requested_cpus = launch.process.cpus.size();
  allocation.cyclic =
      !contains(mapping, "ppr") && !contains(mapping, "core") && !contains(mapping, "slot");
  return allocation;
}

Allocation allocation_by_hydra(const Launch& launch) {
  Allocation allocation = allocation_by_daemon(launch);
  const auto& daemon = launch.process.daemon;
  allocation.cyclic = launch.scan.environment.has("HYDRA_USER_PROVIDED_BINDING");
  // MPICH 4.0 tells its proxy -2 where the user did not give -gpus-per-proc, and -1 for "auto".
  const int each =
      daemon ? parse_number(value_after(daemon->arguments, "gpus-per-proc")).value_or(0) : 0;
  if (each < 1 && each != -1) return allocation;
  allocation.list = Allocation::List::this_rank;
  allocation.lists_disjoint = true;
  allocation.launch_fixes.free_gpus = "leave out -gpus-per-proc";
  // It numbers the lists from GPU 0, whatever the job's mask.
  const std::size_t count =
      launch.granted * static_cast<std::size_t>(launch.rank.local_size.value_or(0));
  if (count <= launch.scan.view().gpus.size()) {
    for (std::size_t row = 0; row < count; ++row) allocation.assigned.push_back(row);
  }
  return allocation;
}

Allocation allocation_by_resource_set(const Launch& launch) {
  if (launch.granted == 1 && !has_daemons_view(launch))
    return {.list = Allocation::List::this_rank};
  const bool sees_part = launch.granted > 1 && launch.granted < launch.scan.view().gpus.size();
  if (!sees_part || launch.rank.given || launch.rank.local_size == 1) return {};
  const Scan& scan = launch.scan;
  return {.list = Allocation::List::unknown,
          .findings = {
              {"view-unknown"_code, Severity::warning,
               fmt::format("{} gave this rank {} GPUs without saying whether other ranks share "
                           "them, so it takes one.",
                           launch.rank.launcher->name, launch.granted),
               fmt::format("If they are this rank's own, give {}. If all ranks have them, give {}.",
                           spell(scan.language, "--gpus-per-rank", std::to_string(launch.granted)),
                           spell(scan.language, "--local-size"))}}};
}

Allocation allocation_by_hand(const Launch& launch) { return {.pool = launch.process.cpus}; }

}  // namespace gpuseat
