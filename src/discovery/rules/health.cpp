// Rules for a card's health.
#include "discovery/rules/diagnosis.hpp"
#include "discovery/rules/rules.hpp"
#include "model/links.hpp"

namespace gpuseat {
namespace {

std::string memory_fault(const Condition& condition) {
  std::vector<std::string> parts;
  if (condition.memory_errors > 0U)
    parts.push_back(counted(condition.memory_errors.value_or(0), "uncorrectable ECC error"));
  if (condition.repair_pending) parts.emplace_back("a row remap pending");
  if (condition.repair_failed) parts.emplace_back("a row remap that failed");
  return join(parts, " and ");
}

}  // namespace

Findings health_findings(const Gpu& gpu, const Condition& condition) {
  Findings findings;
  const VendorTraits& traits = traits_of(gpu.vendor);
  const auto add = [&](const char* code, Severity severity, const std::string& state,
                       std::string fix) {
    findings.push_back(
        {code, severity, fmt::format("{} {}.", card_name(gpu), state), std::move(fix), gpu.uuid});
  };
  const std::string reset =
      fmt::format("End its jobs, and reset it: {}{}", traits.reset_command, gpu.pci);
  if (const std::string fault = memory_fault(condition); !fault.empty()) {
    add("memory-error"_code, Severity::error, "has " + fault,
        condition.repair_failed ? "Take it out of use, and have the card replaced."
                                : reset + "\nIf errors come back, have the card replaced.");
  }
  if (!condition.recovery.empty()) {
    add("recovery-needed"_code, Severity::error,
        fmt::format("has had a fault, after which its driver asks for a {}", condition.recovery),
        condition.recovery == "reboot" ? "Drain the node and reboot it." : reset);
  }
  if (!condition.slowdowns.empty()) {
    add("gpu-throttled"_code, Severity::warning,
        fmt::format(
            "is slowed down by {}{}", join(condition.slowdowns, " and "),
            condition.clock_mhz && condition.top_clock_mhz
                ? fmt::format(", to {} of {} MHz", *condition.clock_mhz, *condition.top_clock_mhz)
                : ""),
        std::ranges::count(condition.slowdowns, "heat") > 0
            ? "Check its fan, its heat sink and the node's airflow."
            : "Check its power cables, the node's power supplies, and that its clock is not "
              "locked.");
  }
  if (condition.watts_limit && condition.watts_limit < condition.default_watts_limit) {
    add("power-limited"_code, Severity::warning,
        fmt::format("has a power limit of {} W, below its default of {} W", *condition.watts_limit,
                    condition.default_watts_limit.value_or(0)),
        fmt::format("Unless the site means it: {}",
                    fmt::format(fmt::runtime(traits.power_limit_command), gpu.pci,
                                condition.default_watts_limit.value_or(0))));
  }
  // A healthy H200 had 1, and DCGM (4.2) warns at 8 a minute.
  constexpr std::uint64_t many_replays = 1000;
  if (condition.link_replays > many_replays) {
    add("link-errors"_code, Severity::warning,
        fmt::format("has had to send {} PCIe packets again", condition.link_replays.value_or(0)),
        "If the count still rises, reseat the card, and its riser or cable.");
  }
  return findings;
}

void find_unsound_cards(const Subject& subject, Findings& findings) {
  std::vector<std::string> seen;
  for (const Device& gpu : subject.view.gpus) {
    if (!gpu.condition || std::ranges::count(seen, gpu.pci) > 0) continue;
    seen.push_back(gpu.pci);
    const bool used = std::ranges::any_of(
        subject.view.gpus, [&](const Device& part) { return part.pci == gpu.pci && part.ordinal; });
    Gpu card = gpu;
    card.partition.reset();
    for (Finding& finding : health_findings(card, *gpu.condition)) {
      if (!used) finding.severity = std::min(finding.severity, Severity::warning);
      findings.push_back(std::move(finding));
    }
  }
}

/// "CUDA C++ Programming Guide" (13.0), "IOMMU on Linux". A guest needs its IOMMU.
void find_translating_iommu(const Subject& subject, Findings& findings) {
  const auto gpus = gpus_to_suit(subject);
  const LinkTable links(subject.survey.machine, gpus);
  for (std::size_t at = 1; at < gpus.size() && !subject.surroundings.guest; ++at) {
    if (!gpus[at].behind_iommu || gpus[at].pci == gpus[0].pci || links.between(0, at) != nullptr)
      continue;
    return findings.push_back(
        {"iommu-translating"_code, Severity::warning,
         "These GPUs reach each other over PCIe, behind an IOMMU that translates addresses, so "
         "peer "
         "copies and collectives may hang or corrupt data.",
         "Add iommu=pt to the kernel's command line, or turn the IOMMU and ACS off in the BIOS. "
         "Until then: export NCCL_P2P_DISABLE=1",
         fmt::format("/sys/bus/pci/devices/{}/iommu_group/type", gpus[at].pci)});
  }
}

}  // namespace gpuseat
