// This SPANK plugin adds the option --gpuseat to srun. It needs only task_seat.hpp beside it, so
// that an administrator can build it against the cluster's own Slurm. It runs in each task's
// process, after Slurm has switched that process to the job's user.
#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdint>
#include <optional>

#include "task_seat.hpp"

// Slurm 22.05's spank.h does not declare the plugin's symbols with C linkage.
extern "C" {
#include <slurm/spank.h>
// NOLINTBEGIN(*-avoid-c-arrays): Slurm looks up these symbols by name.
extern const char plugin_name[], plugin_type[];
extern const unsigned plugin_version, spank_plugin_version;
SPANK_PLUGIN(gpuseat, 1)
// NOLINTEND(*-avoid-c-arrays)
}

namespace {

using gpuseat::plugin::Words;

// NOLINTBEGIN(*-non-const-global-variables): Slurm's callbacks have no parameter for state.
/// `option_value` holds the value of srun's --gpuseat. It is empty if the option only turns the
/// plugin on, and unset if the option was not given.
std::optional<std::string> option_value;
/// `warned` is in memory that the node's tasks share, so that only the first failure is printed.
std::atomic_flag* warned = nullptr;
// NOLINTEND(*-non-const-global-variables)

/// Returns VALUE of the first word that has the form NAME=VALUE, or an empty string.
std::string value_in(const Words& words, const std::string& name) {
  const auto found = std::ranges::find_if(
      words, [&](const std::string& word) { return word.starts_with(name + "="); });
  return found != words.end() ? found->substr(name.size() + 1) : "";
}

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// Parses an on/off value, accepting the same words as gpuseat's own settings. Returns nothing for
/// any other word.
std::optional<bool> parse_switch(std::string word) {
  for (char& letter : word)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (word == "on" || word == "yes" || word == "true" || word == "1") return true;
  if (word == "off" || word == "no" || word == "false" || word == "0") return false;
  return std::nullopt;
}

struct Task {
  explicit Task(spank_t spank) {
    int count = 0;
    char** words = nullptr;
    if (spank_get_item(spank, S_JOB_ARGV, &count, &words) == ESPANK_SUCCESS)
      command.assign(words, words + count);
    if (spank_get_item(spank, S_JOB_ENV, &words) != ESPANK_SUCCESS) return;
    for (; words != nullptr && *words != nullptr; ++words) variables.emplace_back(*words);
    spank_get_item(spank, S_JOB_STEPID, &step);
    spank_get_item(spank, S_JOB_UID, &user);
  }

  /// Returns whether this task is not a rank itself, but a batch script, salloc's shell or an MPI
  /// daemon that will start ranks. A --gpuseat that was given to sbatch reaches those tasks too.
  [[nodiscard]] bool starts_the_ranks() const {
    constexpr std::uint32_t first_special_step = 0xfffffff0;
    const std::string daemons =
        " orted prted hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy mpispawn flux ";
    return step >= first_special_step || command.empty() ||
           daemons.find(" " + base_name(command[0]) + " ") != std::string::npos;
  }
  /// Returns whether the task's command already runs gpuseat. The plugin then normally does
  /// nothing, so that the flags in that command take effect.
  [[nodiscard]] bool is_wrapped() const {
    return base_name(command[0]) == "gpuseat" ||
           std::ranges::adjacent_find(command, [](const std::string& one, const std::string& next) {
             return base_name(one) == "gpuseat" && next == "run";
           }) != command.end();
  }

  Words command;
  Words variables;
  std::uint32_t step = UINT32_MAX;
  uid_t user = 0;
};

bool is_wanted(const Task& task, const Words& arguments) {
  if (task.starts_the_ranks()) return false;
  if (option_value)
    return parse_switch(*option_value) != false && (!option_value->empty() || !task.is_wrapped());
  // Standard input is a terminal under srun --pty.
  const bool interactive = ::isatty(STDIN_FILENO) != 0;
  // Under --gpu-bind=none, Slurm 22.05 sets SLURM_GPUS_ON_NODE but not SLURM_STEP_GPUS.
  const bool has_gpus = !value_in(task.variables, "SLURM_STEP_GPUS").empty() ||
                        !value_in(task.variables, "SLURM_GPUS_ON_NODE").empty();
  return parse_switch(value_in(arguments, "default")) == true &&
         parse_switch(value_in(task.variables, "GPUSEAT_PLUGIN")) != false && has_gpus &&
         !interactive && !task.is_wrapped();
}

long timeout_of(const Words& arguments) {
  return std::strtol(value_in(arguments, "timeout").c_str(), nullptr, 10);
}

void report_bad_arguments(const Words& arguments) {
  for (const std::string& word : arguments) {
    if (parse_switch(value_in({word}, "default")).has_value() || timeout_of({word}) > 0 ||
        !value_in({word}, "program").empty())
      continue;
    slurm_error(
        "gpuseat ignores %s in plugstack.conf. The plugin accepts default=on, program=PATH and "
        "timeout=SECONDS.",
        word.c_str());
  }
}

gpuseat::plugin::SeatRequest request_for(const Task& task, const Words& arguments) {
  return {.program = value_in(arguments, "program"),
          .flags = option_value.value_or(""),
          .command = task.command,
          .variables = task.variables,
          .seconds = timeout_of(arguments) > 0 ? timeout_of(arguments) : 30,
          .program_setting = "program= in plugstack.conf",
          .opt_out = option_value ? "" : "srun --gpuseat=off"};
}

int store_option(int /*value*/, const char* text, int /*remote*/) {
  const std::string flags = text != nullptr ? text : "";
  // Slurm 22.05 passes the string "(null)" if the option was given without a value.
  option_value = parse_switch(flags) == true || flags == "(null)" ? "" : flags;
  return 0;
}

}  // namespace

extern "C" int slurm_spank_init(spank_t spank, int count, char** words) {
  constexpr int optional_value = 2;
  // NOLINTBEGIN(*-const-cast): Slurm copies these strings and never modifies them.
  static spank_option option{
      const_cast<char*>("gpuseat"),
      const_cast<char*>("FLAGS|off"),
      const_cast<char*>("Give each task its own GPUs and nearby cores, as gpuseat run FLAGS does"),
      optional_value,
      0,
      store_option};
  // NOLINTEND(*-const-cast)
  spank_option_register(spank, &option);
  report_bad_arguments({words, words + count});
  if (spank_remote(spank) != 1) return 0;
  void* page =
      ::mmap(nullptr, sizeof *warned, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page != MAP_FAILED) warned = new (page) std::atomic_flag;
  return 0;
}

extern "C" int slurm_spank_task_init(spank_t spank, int count, char** words) {
  try {
    const Words arguments(words, words + count);
    const Task task(spank);
    if (!is_wanted(task, arguments)) return 0;
    // Slurm has dropped root privileges by now. This check guards against a release that has not,
    // because the user's environment must never reach a process that runs as root.
    if (::getuid() != task.user || ::geteuid() != task.user)
      throw std::runtime_error("The task is not yet running as the job's user.");
    gpuseat::plugin::seat_task(request_for(task, arguments),
                               [&](const char* name, const char* value) {
                                 if (value != nullptr) {
                                   spank_setenv(spank, name, value, 1);
                                 } else {
                                   spank_unsetenv(spank, name);
                                 }
                               });
  } catch (const std::exception& error) {
    if (warned == nullptr || !warned->test_and_set())
      gpuseat::plugin::print_failure("Slurm", error);
  }
  return 0;
}
