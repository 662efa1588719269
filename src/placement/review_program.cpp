// This file warns of a program that will not run on the GPUs that its rank was given.
#include <algorithm>

#include "launcher/programs/table.hpp"
#include "placement/review.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

/// Returns the change that lets the program see all the node's GPUs in their usual order.
std::string exposure_fix(const Layout& layout, const Peers& peers, const Settings& settings) {
  std::vector<std::string> changes;
  if (peers.gpus.chosen_by_launcher) changes.push_back(peers.advice.launch_fixes.share_gpus);
  if (settings.gpus_per_rank > 1)
    changes.push_back("leave out " + settings.name_as_set("--gpus-per-rank"));
  if (settings.expose != Expose::automatic && layout.expose != Expose::all)
    changes.push_back(fmt::format("use {} (as a variable, GPUSEAT_EXPOSE=auto)",
                                  settings.spell("--expose", "auto")));
  const std::string otherwise =
      layout.expose == Expose::own
          ? fmt::format(" If the program does use device 0, {} ends this warning.",
                        settings.spell("--expose", "own"))
          : "";
  return as_fix(changes) + otherwise;
}

/// Returns what goes wrong if the program applies its own rule to the GPUs that it will see, as the
/// end of a sentence. Returns an empty string if nothing does, or if no setting would help.
std::string selection_fault(const ProgramFacts& program, const Layout& layout, const Peers& peers,
                            const Settings& settings) {
  const std::size_t rank = peers.own.value_or(0);
  const auto& grant = layout.grants[layout.grant_of[rank]];
  const bool narrowed = peers.gpus.chosen_by_launcher && !program.sets_mask() &&
                        !peers.advice.launch_fixes.share_gpus.empty();
  if (peers.local_size == 1 || grant.front().mig || (grant.size() == 1 && !narrowed) ||
      (peers.gpus.chosen_by_launcher && !narrowed))
    return "";
  if (layout.expose == Expose::first && grant.size() > 1) {
    return program.selection == Selection::device_zero
               ? ""
               : fmt::format(
                     "under {} each rank's own GPU is device 0, so ranks would use each "
                     "other's GPUs",
                     settings.spell("--expose", "first"));
  }
  // A user who asks for this exposure knows the program better than gpuseat does.
  const bool asked_for_own =
      settings.expose == Expose::own && settings.origin_of("--expose") != Origin::site;
  if (program.selection != Selection::local_rank || asked_for_own) return "";
  if (layout.expose == Expose::all && !narrowed) return "";
  if (program.sets_mask())
    return "the mask that it sets does not allow for the one that gpuseat sets";
  const std::size_t visible =
      layout.expose == Expose::own ? layout.gpus[rank].size() : grant.size();
  if (peers.local_size && std::cmp_less_equal(*peers.local_size, visible)) return "";
  return fmt::format("each rank sees only {}", counted(std::max<std::size_t>(visible, 1), "GPU"));
}

/// Returns whether `mask` lists a GPU that is not among `own`.
bool leaves_seat(std::string_view mask, const std::vector<Device>& own) {
  return std::ranges::any_of(split(mask, ','), [&](std::string_view entry) {
    return std::ranges::count(own, entry, &Device::mask_name) == 0;
  });
}

/// Warns of a program that discards or misreads the mask that its rank will have.
void review_mask_readers(Decision& decision, const ProgramFacts& program, const Layout& layout,
                         const Scan& scan, const Peers& peers) {
  const std::size_t rank = peers.own.value_or(0);
  if (layout.gpus[rank].empty()) return;
  const auto warn = [&](const std::string& message, const std::string& fix) {
    decision.plan.findings.push_back({"program-conflict"_code, Severity::warning, message, fix});
  };
  const VendorTraits& traits = traits_of(scan.vendor);
  const auto own = layout.gpus_of(rank);
  const auto reachable = std::ranges::count_if(
      scan.view().gpus, [](const Device& gpu) { return gpu.file.access == Access::ok; });
  if (!program.overriding_flag.empty() && traits.programs_replace_mask &&
      std::ssize(own) < reachable)
    warn(fmt::format("With {}, {} ignores {}, and may run on GPUs that this job was not given.",
                     program.overriding_flag, program.overriding_program, traits.masks.front()),
         fmt::format("Leave out {}. {} then uses the job's {}.", program.overriding_flag,
                     program.overriding_program, counted(own.size(), "GPU")));
  if (layout.expose == Expose::all) return;
  if (const auto replaced = program.literal_masks.find(traits.masks.front());
      replaced != program.literal_masks.end()) {
    const auto& [variable, mask] = *replaced;
    if (mask ? leaves_seat(*mask, own) : std::ssize(own) < reachable)
      warn(fmt::format("The program {}, and so may run on GPUs that it was not given.",
                       mask ? fmt::format("sets {}={}", variable, *mask) : "unsets " + variable),
           fmt::format("Remove that command. gpuseat already limits the program to its {}.",
                       counted(own.size(), "GPU")));
  }
  if (own.front().mask_name != own.front().uuid) return;
  for (const KnownProgram* row : programs_in(program)) {
    if (row->needs_indices)
      warn(fmt::format("{} names this job's GPUs by UUID, which older releases of {} can't parse.",
                       traits.masks.front(), row->name),
           fmt::format("If {0} fails with a ValueError, upgrade {0}.", row->name));
  }
}

}  // namespace

void review_program(Decision& decision, const ProgramFacts& program, const Layout& layout,
                    const Scan& scan, const Peers& peers, const Settings& settings) {
  Findings& findings = decision.plan.findings;
  const std::string fault = selection_fault(program, layout, peers, settings);
  if (program.own_mask == OwnMask::by_own_order && !program.starts_ranks && peers.local_size != 1 &&
      (layout.binding.divided || !fault.empty())) {
    findings.push_back(
        {"selects-by-rank"_code, Severity::warning,
         fmt::format("{} sets each rank's GPU mask in an order of its own, so a rank may not use "
                     "the GPU of its seat, or run near the one that it uses.",
                     escaped(program.selector)),
         fmt::format("Remove the lines that set the mask, because gpuseat does that. Or keep them, "
                     "and use {} and {}.",
                     settings.spell("--expose", "all"), settings.spell("--bind", "none"))});
  } else if (const auto ordinal = layout.grants.front().front().ordinal;
             peers.gpus.named && peers.gpus.default_expose == Expose::all &&
             layout.expose == Expose::all && ordinal != peers.ranks.front().local_rank) {
    findings.push_back(
        {"selects-by-rank"_code, Severity::warning,
         fmt::format("Programs under this launcher usually select device {}, their local rank, but "
                     "{} names device {}.",
                     peers.ranks.front().local_rank, settings.name_as_set("--on-gpu"),
                     ordinal.value_or(0)),
         fmt::format("Have the program select device $GPUSEAT_DEVICE, or use {} and device 0.",
                     settings.spell("--expose", "own"))});
    decision.own_codes.emplace_back("selects-by-rank"_code);
  } else if (!fault.empty()) {
    findings.push_back(
        {"selects-by-rank"_code, Severity::warning,
         fmt::format("{} selects its GPU by local rank, but {}.", escaped(program.selector), fault),
         exposure_fix(layout, peers, settings)});
  }
  if (program.files_unread && settings.expose == Expose::automatic && peers.local_size != 1 &&
      layout.expose != Expose::all) {
    findings.push_back(
        {"program-unread"_code, Severity::warning,
         "The program's files could not be read in time, so this rank sees only its own GPUs.",
         fmt::format("Use {} if the program selects its GPU by local rank, and otherwise {}.",
                     settings.spell("--expose", "all"), settings.spell("--expose", "own"))});
  }
  review_mask_readers(decision, program, layout, scan, peers);
}

}  // namespace gpuseat
