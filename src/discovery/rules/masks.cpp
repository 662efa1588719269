// These diagnostic rules explain a faulty visibility mask, such as CUDA_VISIBLE_DEVICES. They
// report the byte at which the runtime stops reading, the GPUs that it shows, and the mask that the
// user probably intended.
#include <span>

#include "discovery/rules/rules.hpp"
#include "discovery/rules/visibility.hpp"

namespace gpuseat {
namespace {

using Kind = MaskFlaw::Kind;
using Effect = MaskFlaw::Effect;

std::string setting_of(const MaskReading& mask) {
  return mask.variable + "=" + excerpt(mask.value);
}

std::string bytes_of(const MaskReading& mask, const MaskFlaw& flaw) {
  return flaw.length == 0 ? "an empty entry" : excerpt(mask.value.substr(flaw.offset, flaw.length));
}

bool is_renumbered(const RuleContext& context, const MaskReading& mask) {
  return &mask == context.view.masks.data() &&
         !context.cards([](const Device& gpu) { return gpu.file.access != Access::ok; }).empty();
}

std::string why_out_of_range(const RuleContext& context, const MaskReading& mask) {
  const std::string numbers = mask.choices == 1
                                  ? "the only GPU is 0"
                                  : fmt::format("the GPUs are 0 to {}", mask.choices - 1);
  if (is_renumbered(context, mask))
    return "looks like a node-wide number, but in this process's cgroup or container " + numbers;
  if (&mask != context.view.masks.data())
    return "is out of range: after ROCR_VISIBLE_DEVICES " + numbers;
  return "is out of range: " + numbers;
}

std::string fault_of(const RuleContext& context, const MaskReading& mask, const MaskFlaw& flaw) {
  switch (flaw.kind) {
    case Kind::malformed: return "is neither an index nor a UUID";
    case Kind::out_of_range: return why_out_of_range(context, mask);
    case Kind::unknown_uuid: return "is not the UUID of any available GPU";
    case Kind::ambiguous_uuid: return "starts the UUIDs of several GPUs";
    case Kind::mixed_kinds: return "mixes indices and UUIDs";
    case Kind::repeated: return "names a GPU a second time";
    case Kind::trailing_text: return "is left over after an entry";
    case Kind::tile_syntax: break;
  }
  return fmt::format("is COMPOSITE's card.tile spelling, and the hierarchy is {}",
                     name_of(context.view.hierarchy));
}

const char* effect_of(const MaskFlaw& flaw) {
  if (flaw.effect == Effect::fatal) return "fails to start";
  return flaw.effect == Effect::ends_list ? "stops reading there" : "ignores it";
}

std::string point_at_flaws(const RuleContext& context, const MaskReading& mask) {
  constexpr std::size_t margin = 48;
  constexpr std::size_t most_flaws = 4;
  const std::string_view value = mask.value;
  const std::size_t start = mask.flaws.front().offset - std::min(mask.flaws.front().offset, margin);
  const std::string_view shown = value.substr(start, 2 * margin);
  const std::string lead = mask.variable + (start > 0 ? "=..." : "=");
  std::string text = lead + escaped(shown) + (start + shown.size() < value.size() ? "..." : "");
  for (const MaskFlaw& flaw :
       std::span(mask.flaws).first(std::min(mask.flaws.size(), most_flaws))) {
    if (flaw.offset - start > shown.size()) break;
    const std::size_t column = lead.size() + escaped(shown.substr(0, flaw.offset - start)).size();
    const std::size_t width = escaped(shown.substr(flaw.offset - start, flaw.length)).size();
    text += fmt::format("\n{}{} {} {}", std::string(column, ' '),
                        std::string(std::max<std::size_t>(width, 1), '^'), context.runtime(),
                        effect_of(flaw));
  }
  return text;
}

std::string visible_gpus_text(const RuleContext& context) {
  const View& view = context.view;
  if (view.visible.empty()) return "no GPU";
  return fmt::format(
      "{} ({} {})", counted(view.visible.size(), "GPU"), smi_of(context.vendor),
      join(view.visible, ",", [&](std::size_t row) { return smi_label(view.gpus[row]); }));
}

std::string mask_fix(const RuleContext& context, const MaskReading& mask) {
  // The mask may be intended for another vendor's GPUs, because one runtime can obey another's
  // mask. For example, HIP also reads CUDA_VISIBLE_DEVICES.
  for (const View& other : context.scan.views) {
    if (other.vendor == context.vendor || other.gpus.empty() ||
        std::ranges::count(traits_of(other.vendor).masks, mask.variable) == 0)
      continue;
    return fmt::format("If the mask is for the {} GPUs, give {} its own mask: export {}=0",
                       title_of(other.vendor), context.runtime(), context.traits.masks.back());
  }
  const SchedulerJob job = scheduler_job(context.environment);
  if (trim(mask.value) == job.advice.no_gpu_mask) return job.advice.no_gpu_mask_fix;
  if (mask.value.empty() && job.advice.empty_mask_fix != nullptr) return job.advice.empty_mask_fix;
  if (const auto intended = intended_mask(mask, context.view))
    return fmt::format("export {}={}", mask.variable, shell_quote(*intended));
  if (job.exists && !is_renumbered(context, mask)) {
    return fmt::format("Leave {} as {} sets it, and request GPUs with {}N", mask.variable,
                       job.advice.title, job.advice.gpu_option);
  }
  return "unset " + mask.variable;
}

/// Returns whether the runtime selects the intended GPUs despite the flaws in `mask`. That is so if
/// the only flaws are trailing white space, such as a carriage return after the last number.
bool is_harmless(const MaskReading& mask) {
  return !mask.picked.empty() && std::ranges::all_of(mask.flaws, [&](const MaskFlaw& flaw) {
    return flaw.kind == Kind::trailing_text &&
           trim(mask.value.substr(flaw.offset, flaw.length)).empty();
  });
}

Finding explain_mask(const RuleContext& context, const MaskReading& mask) {
  if (mask.flaws.empty() || mask.value == "-1") {
    return {"mask-empty"_code, Severity::warning,
            fmt::format("{} hides every GPU from {}.", setting_of(mask), context.runtime()),
            mask_fix(context, mask)};
  }
  const MaskFlaw& flaw = mask.fatal() ? mask.flaws.back() : mask.flaws.front();
  const char* code = mask.picked.empty() ? "mask-empty"_code : "mask-truncated"_code;
  if (flaw.kind == Kind::repeated) code = "mask-duplicate"_code;
  Severity severity = mask.fatal() ? context.severity() : Severity::warning;
  if (is_harmless(mask)) severity = Severity::note;
  return {code, severity,
          fmt::format("In {}, {} {}. {} {}, and shows {}.", setting_of(mask), bytes_of(mask, flaw),
                      fault_of(context, mask, flaw), context.runtime(), effect_of(flaw),
                      visible_gpus_text(context)),
          mask_fix(context, mask), point_at_flaws(context, mask)};
}

Finding explain_stack(const RuleContext& context) {
  const MaskReading& rocr = context.view.masks.front();
  const MaskReading& hip = context.view.masks.back();
  std::string fix = context.traits.unstack_masks_fix;
  if (context.view.stacked_by_scheduler) {
    fix = "Start the program with gpuseat run, which repairs the masks, or: " + fix + "\n" +
          scheduler.stacked_masks_fix;
  }
  return {"masks-stacked"_code, Severity::warning,
          fmt::format("{} and {} hold the same list, which filters twice: HIP shows {}.",
                      setting_of(rocr), setting_of(hip), visible_gpus_text(context)),
          fix, join(context.view.masks, "\n", [](const MaskReading& mask) {
            return fmt::format("{} keeps {} of {}, and numbers them from 0", setting_of(mask),
                               mask.picked.size(), counted(mask.choices, "GPU"));
          })};
}

}  // namespace

void find_selector_fault(const RuleContext& context, Findings& findings) {
  if (context.vendor != context.scan.vendor || context.view.visible.empty()) return;
  if (auto problem = predict_sycl(context.scan).problem) {
    // A bad ONEAPI_DEVICE_SELECTOR is only a warning, because only SYCL programs read it.
    problem->severity = Severity::warning;
    findings.push_back(*problem);
  }
}

void find_mask_faults(const RuleContext& context, Findings& findings) {
  const View& view = context.view;
  for (const MaskReading& mask : view.masks) {
    // Do not blame the mask if it had no GPUs to choose from. Do not blame it either if the real
    // runtime showed GPUs where none were predicted, because that runtime parses masks differently.
    if (mask.choices == 0 || (view.mispredicted && view.mispredicted->empty())) return;
    // An unknown UUID in the mask may be valid if the management library has not listed the UUIDs.
    if (context.driver.undescribed && !mask.flaws.empty() &&
        mask.flaws.front().kind == Kind::unknown_uuid)
      return;
    if (view.masks_stacked && &mask == &view.masks.back()) {
      findings.push_back(explain_stack(context));
    } else if (!mask.flaws.empty() || mask.picked.empty()) {
      findings.push_back(explain_mask(context, mask));
    }
  }
}

}  // namespace gpuseat
