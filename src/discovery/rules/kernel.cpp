// These diagnostic rules check the PCI bus and the kernel driver.

#include "discovery/rules/rules.hpp"

namespace gpuseat {
namespace {

std::vector<Device> with_health(const RuleContext& context, Health health) {
  return context.cards([&](const Device& gpu) { return gpu.health == health; });
}

std::vector<Cause> causes_of_no_driver(const RuleContext& context, const Device& gpu) {
  if (gpu.other_driver.starts_with("vfio"))
    return {
        {"", "Use the GPU in the virtual machine that reserves it, or unbind it from vfio-pci."}};
  if (std::ranges::count(context.driver.evidence.unmapped, gpu.pci) > 0) {
    return {{"The card's memory was given no address on the bus",
             context.system_info.guest
                 ? "Give the virtual machine UEFI firmware and more 64-bit MMIO space (VMware: "
                   "pciPassthru.use64bitMMIO and pciPassthru.64bitMMIOSizeGB)."
                 : "Turn on Above 4G Decoding in the BIOS, or add pci=realloc to the kernel's "
                   "command line."}};
  }
  if (gpu.other_driver == "amdgpu")
    return {{"KFD needs PCIe atomics for some cards, and this slot or virtual machine has none",
             "Use a slot that is wired to the CPU.", "sudo dmesg | grep -i 'kfd.*atomics'"},
            {"KFD does not support the card", "Use a newer kernel, or a card that ROCm supports.",
             "sudo dmesg | grep -i kfd"}};
  // A container cannot see the host's kernel modules or their settings, so give only general
  // advice.
  if (!context.system_info.container.empty() && gpu.other_driver.empty()) {
    return {
        {"", fmt::format("Install the {} driver on the host. If it is installed, see why it fails: "
                         "sudo modprobe {}; sudo dmesg | tail",
                         title_of(context.vendor), context.traits.kernel_module)}};
  }
  auto causes = causes_of_no_module(context, gpu);
  const auto refine = context.traits.refine_causes;
  return refine != nullptr ? refine(context, gpu, causes) : causes;
}

/// Returns the first cause as a sentence to append to a message, if that cause is certain. Returns
/// an empty string if the cause has no text, or if the user must still run a test to confirm it.
std::string certain_cause(const std::vector<Cause>& causes) {
  const Cause& first = causes.front();
  return first.what.empty() || !first.test.empty() ? "" : fmt::format(" {}.", first.what);
}

Finding unstarted_gpu(const RuleContext& context, const Device& gpu) {
  std::vector<Cause> causes{
      {"The driver could not start the GPU, which may lack its firmware or power",
       "Reinstall the driver with its firmware; check the card's power cables.",
       "sudo dmesg | grep -iE 'RmInitAdapter|gsp|power'"},
      {"The GPU has hung", "Drain the node and reboot it.", "sudo dmesg | grep -i xid"}};
  const auto mismatch = context.traits.module_mismatch;
  if (const auto cause = mismatch != nullptr ? mismatch(context, gpu) : std::nullopt)
    causes = {*cause};
  return {causes.size() == 1 ? "wrong-module"_code : "gpu-not-started"_code, Severity::error,
          fmt::format("{} is on the PCI bus and has a driver, but {} does not list it.{}",
                      describe(gpu), context.traits.management_title, certain_cause(causes)),
          fix_for_causes(causes), gpu.uuid};
}

}  // namespace

void find_lost_gpus(const RuleContext& context, Findings& findings) {
  for (const Device& gpu : with_health(context, Health::lost)) {
    findings.push_back(
        {"gpu-lost"_code, Severity::error, fmt::format("{} has fallen off the bus.", describe(gpu)),
         "Drain the node and reboot it. The kernel log has the reason: sudo dmesg | grep -i xid",
         gpu.uuid});
  }
  for (const Device& gpu : with_health(context, Health::unstarted))
    findings.push_back(unstarted_gpu(context, gpu));
}

void find_missing_driver(const RuleContext& context, Findings& findings) {
  const auto unbound = with_health(context, Health::no_driver);
  if (!unbound.empty()) {
    const Device& first = unbound.front();
    const auto causes = causes_of_no_driver(context, first);
    findings.push_back(
        {context.driver.loaded ? "gpu-unbound"_code : "no-driver"_code, Severity::warning,
         fmt::format("The PCI bus has {} that {}.{}",
                     counted(unbound.size(), fmt::format("{} GPU", title_of(context.vendor))),
                     first.other_driver.empty()
                         ? "no kernel driver has taken"
                         : fmt::format("the {} driver holds, with no compute interface",
                                       first.other_driver),
                     certain_cause(causes)),
         fix_for_causes(causes), join(unbound, "\n", describe)});
  } else if (context.view.gpus.empty() && !context.driver.loaded) {
    findings.push_back(no_gpu_or_driver(context));
  } else if (context.view.gpus.empty()) {
    findings.push_back(
        {"no-device"_code, Severity::warning,
         fmt::format("The {} driver is loaded, but shows no GPU.", title_of(context.vendor)),
         context.system_info.container.empty()
             ? fmt::format("Read the driver's messages: sudo dmesg | grep -i {}",
                           context.traits.log_tag)
             : container_fix(context)});
  }
}

void find_unusable_gpus(const RuleContext& context, Findings& findings) {
  for (const Device& gpu : devices_of(context.scan.machine, context.vendor)) {
    const auto add = [&](const char* code, Severity severity, const char* state,
                         const std::string& fix) {
      findings.push_back({code, severity, fmt::format("{} {}.", describe(gpu), state), fix});
    };
    if (gpu.health == Health::excluded) {
      add("gpu-excluded"_code, Severity::warning, "is on the driver's exclusion list",
          context.traits.excluded_fix);
    } else if (gpu.health == Health::unreadable) {
      add("gpu-unreadable"_code, Severity::warning, "has a driver entry that can't be read",
          "Read the kernel log: sudo dmesg | tail -n 50");
    } else if (gpu.health == Health::unresponsive) {
      add("gpu-unresponsive"_code, Severity::error, "did not answer: its query hung or crashed",
          fmt::format("If the node is only slow, allow more time: {}\nOtherwise drain the node, "
                      "and reboot it or reset the GPU: {}{}",
                      spell(context.scan.language, "--deadline", "60"),
                      context.traits.reset_command, gpu.pci));
    } else if (gpu.compute_mode == ComputeMode::prohibited) {
      add("gpu-prohibited"_code, Severity::warning,
          "is in compute mode 'prohibited', so no program can use it",
          context.traits.prohibited_fix + gpu.pci);
    } else if (gpu.mig && gpu.parts.empty() && gpu.file.access == Access::ok &&
               !context.driver.undescribed) {
      add("mig-no-slice"_code, Severity::warning,
          "is in MIG mode with no slice that this process may use",
          context.traits.no_slice_fix + gpu.pci);
    }
  }
}

}  // namespace gpuseat
