#include "launcher/ignored_settings.hpp"

#include <algorithm>

#include "settings/table.hpp"

namespace gpuseat {
namespace {

Findings warn_of_ignored(const Names& flags, const Settings& settings, const char* why,
                         const std::string& fix) {
  if (flags.empty()) return {};
  // A site's default is not this user's to mend.
  const bool sites = std::ranges::all_of(
      flags, [&](auto flag) { return settings.origin_of(flag) == Origin::site; });
  return {{"option-ignored"_code, sites ? Severity::note : Severity::warning,
           fmt::format("{} {} no effect: {}.",
                       join(flags, ", ", [&](auto flag) { return settings.name_as_set(flag); }),
                       flags.size() == 1 ? "has" : "have", why),
           fix}};
}

}  // namespace

Findings ignored_in_kept_seat(const Settings& settings) {
  // The outer `run` had the same defaults, so only this caller's own choices are lost. A program
  // that asks to be bound has what it wants.
  Names flags;
  for (const Setting& setting : settings_table()) {
    if (setting.group == Group::plan && setting.flag != "--bind" && settings.given(setting.flag))
      flags.push_back(setting.flag);
  }
  return warn_of_ignored(flags, settings,
                         "this rank keeps the seat that an outer gpuseat run gave it",
                         "Choose that in the outer gpuseat run, or start without that one. If it "
                         "is the Slurm plugin's: srun --gpuseat=off");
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
        peers.advice.pool_on_rebind.empty() ? std::string("Ask the launcher for that many.")
                                            : fmt::format("Add {}.", settings.spell("--rebind")));
  if (!peers.local_size)
    return warn_of_ignored(flags, settings, "the number of ranks on this node is unknown",
                           fmt::format("Give {}.", settings.spell("--local-size")));
  return warn_of_ignored(
      flags, settings, "this rank can't tell which GPUs the node's other ranks have",
      "Let every rank see all the job's GPUs on its node, as with srun --gpu-bind=none.");
}

}  // namespace gpuseat
