#include "launcher/ignored_settings.hpp"

#include <algorithm>

#include "settings/table.hpp"

namespace gpuseat {
namespace {

Findings warn_of_ignored(const Names& flags, const Settings& settings, const char* why,
                         const std::string& fix) {
  if (flags.empty()) return {};
  // A user cannot fix the administrator's default settings, so ignoring only those is reported as a
  // note instead of a warning.
  const bool only_defaults = std::ranges::all_of(
      flags, [&](auto flag) { return settings.origin_of(flag) == Origin::site; });
  return {{"option-ignored"_code, only_defaults ? Severity::note : Severity::warning,
           fmt::format("{} {} no effect: {}.",
                       join(flags, ", ", [&](auto flag) { return settings.name_as_set(flag); }),
                       flags.size() == 1 ? "has" : "have", why),
           fix}};
}

}  // namespace

Findings ignored_in_kept_seat(const Settings& settings) {
  // The outer `gpuseat run` applied the same defaults, so only the settings that this caller gave
  // explicitly are lost. --bind is not reported, because the outer run has done the binding.
  Names flags;
  for (const Setting& setting : settings_table()) {
    if (setting.group == Group::plan && setting.flag != "--bind" && settings.given(setting.flag))
      flags.push_back(setting.flag);
  }
  return warn_of_ignored(flags, settings,
                         "this rank keeps the GPUs and CPUs that an outer gpuseat run gave it",
                         "Move the settings to the outer gpuseat run, or remove that run. If a "
                         "plugin started it, use srun --gpuseat=off or flux run -o gpuseat=off.");
}

Findings ignored_on_named_gpu(const Settings& settings) {
  Names flags;
  if (settings.gpus_per_rank > 1) flags.emplace_back("--gpus-per-rank");
  if (settings.gpu_ranks) flags.emplace_back("--gpu-ranks");
  if (settings.no_share) flags.emplace_back("--no-share");
  if (settings.expose == Expose::first) flags.emplace_back("--expose");
  return warn_of_ignored(flags, settings, "this process was given its one GPU",
                         fmt::format("Leave out {}, so that gpuseat chooses the GPUs.",
                                     settings.name_as_set("--on-gpu")));
}

Findings ignored_among(const Peers& peers, const Settings& settings) {
  const bool keeps_cpus = settings.bind != Bind::none && !peers.cpus.pool;
  Names flags;
  if (settings.no_share && !peers.gpus.complete && !peers.gpus.disjoint)
    flags.emplace_back("--no-share");
  if (settings.cpus && keeps_cpus) flags.emplace_back("--cpus");
  if (settings.rebind && keeps_cpus) flags.emplace_back("--rebind");
  if (settings.cores_per_rank && keeps_cpus && flags.empty())
    return warn_of_ignored(
        {"--cores-per-rank"}, settings, "this rank keeps the CPUs that its launcher gave it",
        peers.advice.pool_on_rebind.empty() ? "Request the cores from the launcher."
                                            : fmt::format("Add {}.", settings.spell("--rebind")));
  if (!peers.local_size)
    return warn_of_ignored(flags, settings, "the number of ranks on this node is unknown",
                           fmt::format("Give {}.", settings.spell("--local-size")));
  return warn_of_ignored(
      flags, settings, "this rank can't tell which GPUs the node's other ranks have",
      "Let every rank see all the job's GPUs on its node, as with srun --gpu-bind=none.");
}

}  // namespace gpuseat
