#include "placement/ignored.hpp"

#include "model/text.hpp"

namespace gpuseat {
namespace {

struct Wish {
  const char* flag;
  bool ignored;
};

Findings warn_of_ignored(std::vector<Wish> wishes, const char* why, const char* fix) {
  std::erase_if(wishes, [](const Wish& wish) { return !wish.ignored; });
  if (wishes.empty()) return {};
  return {{"option-ignored", Severity::warning,
           fmt::format("{} {} no effect: {}.",
                       join(wishes, ", ", [](const Wish& wish) { return wish.flag; }),
                       wishes.size() == 1 ? "has" : "have", why),
           fix}};
}

}  // namespace

Findings ignored_in_kept_seat(const SeatOptions& options) {
  return warn_of_ignored({{"--policy", options.policy.has_value()},
                          {"--expose", options.expose.has_value()},
                          {"--gpus-per-rank", options.gpus_per_rank.has_value()},
                          {"--no-share", !options.share},
                          {"--cpus", options.cpus.has_value()},
                          {"--cores", options.cores.has_value()},
                          {"--rebind", options.rebind},
                          {"--nic", options.export_nic}},
                         "this rank keeps the seat that an outer gpuseat run gave it",
                         "Give such flags to the outer gpuseat run, or start without that one.");
}

Findings ignored_in_division(const Division& division, const Rank& rank, const SeatOptions& options,
                             bool bind) {
  const bool keeps_cpus = bind && !division.pool;
  return warn_of_ignored(
      {{"--no-share", !options.share && division.modulo},
       {"--cpus", options.cpus && keeps_cpus},
       {"--rebind", options.rebind && keeps_cpus}},
      rank.local_size ? "this rank can't tell which GPUs the node's other ranks have"
                      : "the number of ranks on this node is unknown",
      rank.local_size ? "Let every rank see all the job's GPUs on its node, as with srun "
                        "--gpu-bind=none."
                      : "Give --local-size.");
}

}  // namespace gpuseat
