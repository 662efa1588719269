// This file finds out why a vendor's kernel module is not loaded, or is not bound to a GPU.
#include "discovery/rules/rules.hpp"

namespace gpuseat {
namespace {

Cause blocked_module(const RuleContext& context) {
  const KernelModule& module = context.driver.evidence.module;
  const std::string what = fmt::format("The module is blacklisted by {}, with {}",
                                       escaped(module.blocked_by), excerpt(module.blocking_line));
  if (module.blocked_by == "/proc/cmdline")
    return {what, "Take that option off the kernel's command line in the boot loader, and reboot."};

  return {what, fmt::format("Take that line out of {}, then: sudo {} && sudo modprobe {}",
                            shell_quote(module.blocked_by),
                            context.system_info.red_hat ? "dracut --force" : "update-initramfs -u",
                            context.traits.kernel_module)};
}

Cause module_of_other_kernel(const RuleContext& context) {
  const SystemInfo& system = context.system_info;
  return {fmt::format("The module is built for kernel {}, but not for the running {}",
                      escaped(join(context.driver.evidence.module.kernels, ", ")),
                      escaped(system.kernel)),
          fmt::format("sudo {}-{} && sudo dkms autoinstall && sudo modprobe {}\nWithout DKMS, "
                      "install the module's package for this kernel, or boot the other one.",
                      system.red_hat ? "dnf install kernel-devel" : "apt install linux-headers",
                      shell_quote(system.kernel), context.traits.kernel_module)};
}

}  // namespace

std::vector<Cause> causes_of_no_module(const RuleContext& context, const Device& gpu) {
  const KernelModule& module = context.driver.evidence.module;
  const char* name = context.traits.kernel_module;
  if (context.traits.module_mismatch != nullptr) {
    if (auto mismatch = context.traits.module_mismatch(context, gpu)) return {*mismatch};
  }
  const std::string log = fmt::format("sudo modprobe {}; sudo dmesg | tail", name);
  const Cause refused{"The module refuses the card, or fails as it loads",
                      "Fix the error that the kernel log reports.", log};
  if (context.driver.loaded) return {refused};
  if (!module.blocked_by.empty()) return {blocked_module(context)};
  if (module.file.empty() && !module.kernels.empty()) return {module_of_other_kernel(context)};
  if (module.file.empty()) {
    if (module.version.empty())
      return {{"The driver's kernel module is not installed",
               fmt::format("Install the {} driver, then: {}", title_of(context.vendor), log)}};
    return {
        {fmt::format("The libraries of driver {} are installed, but no module", module.version),
         fmt::format("Install the kernel's headers, and build the module: sudo dkms autoinstall && "
                     "sudo modprobe {}\nIf that fails, read make.log under /var/lib/dkms.",
                     name)}};
  }
  // Secure Boot cannot be the cause for a module that ships with the kernel, because such a module
  // is signed with the kernel's own key.
  if (!context.system_info.secure_boot || contains(module.file, "/kernel/drivers/gpu/"))
    return {{"Nothing has loaded the module", "Run modprobe to load it.", log}, refused};
  return {{"Secure Boot is on, and refuses a module whose key is not enrolled",
           fmt::format("Enrol the key, and confirm it at the next boot: sudo mokutil --import "
                       "/var/lib/dkms/mok.pub ({}). Or turn Secure Boot off.",
                       context.system_info.red_hat ? "akmods: /etc/pki/akmods/certs/public_key.der"
                                                   : "Ubuntu: /var/lib/shim-signed/mok/MOK.der"),
           fmt::format("sudo modprobe {} says 'Key was rejected by service'", name)},
          refused};
}

}  // namespace gpuseat
