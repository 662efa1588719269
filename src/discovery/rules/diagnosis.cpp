// The walk through the layers, from the bus up.
#include "discovery/rules/diagnosis.hpp"

#include <set>

#include "discovery/rules/rules.hpp"
#include "model/links.hpp"

namespace gpuseat {
namespace {

/// What was seen at a layer; empty if there was nothing to look at.
using Summary = std::string (*)(const Subject&);

std::string sum_up_bus(const Subject& subject) {
  const auto gpus = subject.cards([](const Device&) { return true; });
  return gpus.empty() ? "" : counted(gpus.size(), "GPU");
}

std::string sum_up_driver(const Subject& subject) {
  if (!subject.driver.loaded) return "none loaded";
  return subject.driver.version.empty() ? "loaded" : subject.driver.version;
}

std::string sum_up_files(const Subject& subject) {
  const auto all = subject.cards(
      [](const Device& gpu) { return !gpu.file.path.empty() || gpu.file.access != Access::ok; });
  if (all.empty()) return "";
  for (const DeviceFile& file : subject.driver.control_files) {
    if (file.access != Access::ok) return file.path + " can't be opened";
  }
  const auto open =
      std::ranges::count(all, Access::ok, [](const Device& gpu) { return gpu.file.access; });
  return fmt::format("{} of {} can be opened", open, counted(all.size(), "GPU"));
}

std::string sum_up_library(const Subject& subject) {
  const auto& answer = subject.view.answer;
  if (!answer || answer->library.empty()) return "";
  std::string text =
      answer->library + (answer->library_version.empty() ? "" : ", " + answer->library_version);
  if (const auto api = answer->api_version)
    text += fmt::format(", {} {}", subject.runtime(), release_text(*api));
  return text;
}

std::string sum_up_fabric(const Subject& subject) {
  return subject.driver.nvswitch && subject.view.answer && subject.view.status == Status::ok
             ? "NVSwitch is ready"
             : "";
}

std::string sum_up_links(const Subject& subject) {
  std::set<std::string> words;
  for (const Device& gpu : subject.view.gpus) {
    if (gpu.link_width) words.insert("PCIe " + width_text(gpu));
  }
  const LinkTable table(subject.survey.machine, subject.view.gpus);
  for (const auto& [ends, link] : table.all()) words.insert(link_word(link));
  return join(words, ", ");
}

std::string sum_up_health(const Subject& subject) {
  const auto read = subject.cards([](const Device& gpu) { return gpu.condition.has_value(); });
  return read.empty() ? ""
                      : fmt::format("memory, clocks and power of {}", counted(read.size(), "GPU"));
}

std::string sum_up_users(const Subject& subject) {
  const auto uses = visible_uses(subject);
  if (std::ranges::none_of(uses, [](const GpuUse& use) { return use.free_bytes.has_value(); }))
    return "";
  return fmt::format(
      "{} of {} in use",
      std::ranges::count_if(uses, [](const GpuUse& use) { return !use.users.empty(); }),
      counted(uses.size(), "GPU"));
}

std::string sum_up_masks(const Subject& subject) {
  if (subject.view.gpus.empty() || subject.view.order_invalid) return "";
  if (subject.view.masks.empty()) return "none set";
  return join(subject.view.masks, ", then ",
              [](const MaskReading& mask) { return mask.variable + "=" + excerpt(mask.value); });
}

std::string sum_up_runtime(const Subject& subject) {
  const View& view = subject.view;
  if (view.status == Status::no_driver) return "";
  if (view.status == Status::broken) return fmt::format("{} does not start", subject.runtime());
  return fmt::format("{} shows {} ({})", subject.runtime(), counted(view.visible.size(), "GPU"),
                     name_of(view.source()));
}

struct Layer {
  const char* name;
  Summary summary;
  std::vector<Rule> rules;
  Rule VendorTraits::*vendors_rule = nullptr;
};

const std::vector<Layer> layers{
    {"PCI bus", sum_up_bus, {find_lost_gpus}},
    {"kernel driver", sum_up_driver, {find_missing_driver, find_unusable_gpus}},
    {"device files", sum_up_files, {find_missing_files, find_denied_files, find_cgroup_limits}},
    {"library",
     sum_up_library,
     {find_missing_library, find_undescribed_gpus, find_silent_management},
     &VendorTraits::library_rule},
    {"fabric", sum_up_fabric, {}, &VendorTraits::fabric_rule},
    {"links",
     sum_up_links,
     {find_links_down, find_narrow_links, find_nics_down, find_translating_iommu}},
    {"health", sum_up_health, {find_unsound_cards}},
    {"users", sum_up_users, {find_busy_gpus}},
    {"masks", sum_up_masks, {find_mask_faults, find_selector_fault}, &VendorTraits::mask_rule},
    {"runtime",
     sum_up_runtime,
     {find_dead_runtime, find_late_runtime, find_misprediction, find_doubt, find_order_mismatch},
     &VendorTraits::runtime_rule},
};

Severity worst_of(const Findings& findings) {
  return findings.empty() ? Severity::note
                          : std::ranges::max(findings, {}, &Finding::severity).severity;
}

Diagnosis examine(const Subject& subject) {
  Diagnosis result;
  const bool unusable = subject.view.visible.empty();
  for (const Layer& layer : layers) {
    Findings found;
    if (layer.vendors_rule != nullptr && subject.traits.*layer.vendors_rule != nullptr)
      (subject.traits.*layer.vendors_rule)(subject, found);
    // A poor link explains no missing GPU.
    if (!unusable || layer.summary != sum_up_links) {
      for (const Rule rule : layer.rules) rule(subject, found);
    }
    const bool last = &layer == &layers.back();
    if (last && unusable &&
        std::max(worst_of(result.findings), worst_of(found)) < subject.gravity()) {
      found.push_back(unexplained_failure(subject));
    }
    Check check{subject.vendor, layer.name, Check::Mark::ok, layer.summary(subject)};
    if (check.detail.empty()) check.mark = Check::Mark::skipped;
    if (worst_of(found) == Severity::warning)
      check.mark = unusable ? Check::Mark::failed : Check::Mark::warning;
    if (has_error(found) || (last && unusable && !check.detail.empty()))
      check.mark = Check::Mark::failed;
    if (worst_of(found) != Severity::note) {
      const std::string& code = std::ranges::max_element(found, {}, &Finding::severity)->code;
      check.detail += check.detail.empty() ? code : fmt::format(" [{}]", code);
    }
    if (!contains("fabric links health users", check.layer) || !check.detail.empty())
      result.checks.push_back(check);
    append(result.findings, found);
  }
  std::ranges::stable_sort(result.findings, std::greater{}, &Finding::severity);
  return result;
}

void note_choice(const Survey& survey, Findings& findings) {
  for (const View& view : survey.views) {
    if (survey.vendor_given || view.vendor == survey.vendor || view.grant.empty()) continue;
    findings.push_back(
        {"vendor-chosen"_code, Severity::note,
         fmt::format("Counts and seats are of the {} GPUs. This process can also use {}.",
                     title_of(survey.vendor),
                     counted(view.grant.size(), fmt::format("{} GPU", title_of(view.vendor)))),
         "For those, add: " + spell(survey.language, "--vendor", name_of(view.vendor))});
  }
}

}  // namespace

bool has_error(const Findings& findings) { return worst_of(findings) == Severity::error; }

Diagnosis diagnose(const Survey& survey, const Diagnosis& of_program) {
  Diagnosis result = examine({survey, survey.vendor});
  for (const View& view : survey.views) {
    if (view.vendor == survey.vendor || view.gpus.empty()) continue;
    // One vendor's failure is no failure of another's, and an idle integrated GPU is nobody's.
    const bool spare = std::ranges::all_of(view.gpus, &Device::integrated);
    Diagnosis other = examine({survey, view.vendor});
    for (Finding& finding : other.findings)
      finding.severity = std::min(finding.severity, spare ? Severity::note : Severity::warning);
    append(result.findings, other.findings);
    result.checks.insert(result.checks.end(), other.checks.begin(), other.checks.end());
  }
  append(result.findings, of_program.findings);
  std::ranges::copy(of_program.checks, std::back_inserter(result.checks));
  note_choice(survey, result.findings);
  append(result.findings, survey.file_faults);
  std::ranges::stable_sort(result.findings, std::greater{}, &Finding::severity);
  return result;
}

Finding first_cause(const Survey& survey) {
  const Subject subject(survey, survey.vendor);
  const Findings findings = examine(subject).findings;
  return findings.empty() ? unexplained_failure(subject) : findings.front();
}

Findings recording_caveats(const Survey& survey) {
  Findings findings;
  for (const Rule rule : {find_undescribed_gpus, find_silent_management, find_late_runtime})
    rule({survey, survey.vendor}, findings);
  for (Finding& finding : findings)
    finding.severity = std::min(finding.severity, Severity::warning);
  return findings;
}

Finding unknown_compute_modes(const Survey& survey) {
  return silent_management({survey, survey.vendor},
                           "it is unknown whether a shared GPU is in exclusive-process mode");
}

Findings seating_caveats(const Survey& survey) {
  const Subject subject(survey, survey.vendor);
  Findings findings = survey.file_faults;
  for (const Rule rule :
       {find_lost_gpus, find_unusable_gpus, find_denied_files, find_undescribed_gpus,
        find_mask_faults, find_late_runtime, find_misprediction}) {
    rule(subject, findings);
  }
  // A seat is one slice, named by its UUID, which leaves CUDA no choice.
  if (subject.view.doubt != Doubt::mig) find_doubt(subject, findings);
  // The plan itself says that it repairs this.
  if (subject.view.stacked_by_scheduler)
    std::erase_if(findings, [](const Finding& each) { return each.code == "masks-stacked"_code; });
  for (Finding& finding : findings)
    finding.severity = std::min(finding.severity, Severity::warning);
  note_choice(survey, findings);
  for (const View& view : survey.views) {
    // The job may have been meant for the GPUs that failed.
    if (survey.vendor_given || view.vendor == survey.vendor || view.status != Status::broken ||
        view.gpus.empty())
      continue;
    const Finding cause = examine({survey, view.vendor}).findings.front();
    findings.push_back(
        {"vendor-chosen"_code, Severity::warning,
         fmt::format("Counts and seats are of the {} GPUs, and the {} ones are broken. {}",
                     title_of(survey.vendor), title_of(view.vendor), cause.message),
         cause.fix});
  }
  return findings;
}

}  // namespace gpuseat
