// These diagnostic rules check the GPUs' device files under /dev, and the cgroup that controls
// access to them.
#include "discovery/rules/rules.hpp"

namespace gpuseat {
namespace {

std::vector<DeviceFile> files_with(const RuleContext& context, Access access) {
  std::vector<DeviceFile> files = context.driver.control_files;
  for (const Device& gpu : devices_of(context.scan.machine, context.vendor))
    files.push_back(gpu.file);
  std::erase_if(files, [&](const DeviceFile& file) { return file.access != access; });
  return files;
}

std::string name_files(const std::vector<DeviceFile>& files) {
  if (files.size() <= 3) return join(files, ", ", [](const DeviceFile& file) { return file.path; });
  return fmt::format("{} and {} more", files.front().path, files.size() - 1);
}

bool can_open_a_gpu(const RuleContext& context) {
  return std::ranges::all_of(context.driver.control_files,
                             [](const DeviceFile& file) { return file.access == Access::ok; }) &&
         !context.cards([](const Device& gpu) { return gpu.file.access == Access::ok; }).empty();
}

Finding refused_by_security_module(const RuleContext& context,
                                   const std::vector<DeviceFile>& denied) {
  const std::string fix = context.system_info.container.empty()
                              ? "sudo restorecon -v " + denied.front().path
                              : "On the host: sudo setsebool -P container_use_devices on; or start "
                                "the container with --security-opt label=disable";
  std::vector<Cause> causes{{"SELinux denies access", fix, "sudo ausearch -m avc -ts recent"}};
  if (!context.system_info.selinux) {
    causes.push_back({"AppArmor, or the sandbox of a snap or Flatpak, denies access",
                      "Allow the device in the program's profile.",
                      "sudo dmesg | grep -i apparmor"});
  }
  return {"security-module"_code, context.severity(),
          fmt::format("A security module such as SELinux refuses {}{}.", name_files(denied),
                      denied.front().group.empty()
                          ? ""
                          : fmt::format(", though mode {:03o} allows it", denied.front().mode)),
          fix_for_causes(causes)};
}

}  // namespace

void find_missing_files(const RuleContext& context, Findings& findings) {
  const auto missing = files_with(context, Access::missing);
  const bool container = !context.system_info.container.empty();
  // Missing device files are normal in a container that was given only some of the node's GPUs.
  if (missing.empty() || (container && can_open_a_gpu(context))) return;

  // Some container engines leave no sign of themselves. If some GPUs work, the driver is loaded.
  if (can_open_a_gpu(context)) {
    return findings.push_back(
        {"device-file-missing"_code, Severity::note,
         fmt::format("{} {} missing, as in a container that was given only some of the GPUs.",
                     name_files(missing), missing.size() == 1 ? "is" : "are"),
         fmt::format("To use more GPUs, give the container or the job more. Outside any container, "
                     "see whether {} lists them.",
                     context.traits.smi)});
  }
  std::string fix = context.traits.make_device_files;
  std::string message =
      fmt::format("{} {} missing", name_files(missing), missing.size() == 1 ? "is" : "are");
  if (container) {
    const bool none =
        context.cards([](const Device& gpu) { return gpu.file.access != Access::missing; }).empty();
    message += fmt::format(": {} passed in to this {} container",
                           none ? "no GPU was" : "not every file that a GPU needs was",
                           context.system_info.container);
    fix = container_fix(context) + "\nIf the host lacks the files too, fix the host first: " + fix;
  }
  findings.push_back({"device-file-missing"_code, context.severity(), message + ".", fix});
}

void find_denied_files(const RuleContext& context, Findings& findings) {
  const auto denied = files_with(context, Access::denied);
  if (denied.empty()) return;
  const DeviceFile& first = denied.front();
  constexpr int group_read_write = 060;
  const bool member = std::ranges::count(context.system_info.groups, first.group) > 0;
  std::string fix = fmt::format(
      "Have an administrator allow access in the udev rule or the module's options, and run: sudo "
      "chmod a+rw {}",
      join(denied, " ", [](const DeviceFile& file) { return file.path; }));
  if ((first.mode & group_read_write) == group_read_write && !member && first.group != "root") {
    fix =
        context.system_info.container.empty()
            ? fmt::format("Join the file's group, then log in again: sudo usermod -aG {} \"$USER\"",
                          shell_quote(first.group))
            : fmt::format("Start the container in the file's group: --group-add {}",
                          shell_quote(first.group));
  }
  // Blame a security module if the file's mode allows access, or if the mode is unknown (`group` is
  // then empty), because such a module may also refuse stat().
  constexpr int all_read_write = 06;
  if ((first.mode & all_read_write) == all_read_write || first.group.empty() ||
      ((first.mode & group_read_write) == group_read_write && member))
    return findings.push_back(refused_by_security_module(context, denied));
  std::string evidence = join(denied, "\n", [](const DeviceFile& file) {
    return fmt::format("{}: mode {:03o}, group {}", file.path, file.mode, file.group);
  });
  const std::string groups = join(context.system_info.groups, ", ");
  findings.push_back(
      {"device-file-denied"_code, context.severity(),
       fmt::format("You may not open {} (mode {:03o}, group {}){}.", name_files(denied), first.mode,
                   first.group, groups.empty() ? "" : "; your groups are " + groups),
       fix, denied.size() > 1 ? evidence : ""});
}

void find_cgroup_limits(const RuleContext& context, Findings& findings) {
  const auto blocked = files_with(context, Access::cgroup);
  const SchedulerJob job = scheduler_job(context.environment);
  if (job.requested_no_gpu && !context.view.gpus.empty()) {
    findings.push_back({"not-granted"_code, Severity::warning,
                        fmt::format("This {} job requested no GPU, {}.", job.advice.title,
                                    context.view.visible.empty()
                                        ? "and was granted none"
                                        : "so the GPUs that it sees may be another job's"),
                        request_gpu_fix(context)});
  } else if (!blocked.empty() && !can_open_a_gpu(context)) {
    std::string fix =
        "Request a GPU from the scheduler, or allow the devices in the service's DeviceAllow=.";
    // `systemctl daemon-reload` drops the cgroup rules that NVIDIA's container hook added without
    // telling systemd (nvidia-container-toolkit, issue 48). Apptainer and Enroot are not affected,
    // because they have no cgroup of their own.
    if (const std::string& engine = context.system_info.container;
        !engine.empty() && engine != "Apptainer" && engine != "Enroot") {
      fix =
          "The device files were passed in, so the container's cgroup has been reset since, for "
          "example by systemctl daemon-reload. Restart the container. To prevent another reset, "
          "pass the GPUs in with CDI: --device " +
          std::string(context.traits.kubernetes_resource) + "=all";
    }
    if (job.exists)
      fix = fmt::format("Give this step a GPU: {} {}1 ...", job.advice.start_command,
                        job.advice.gpu_option);
    findings.push_back({"device-cgroup"_code, context.severity(),
                        "A device cgroup keeps this process from opening any GPU.", fix});
  } else if (!blocked.empty() && job.binds_gpus_to_tasks) {
    findings.push_back(
        {"peers-hidden"_code, Severity::warning,
         "This task's cgroup hides the other tasks' GPUs, which can break IPC between ranks.",
         scheduler.hidden_peers_fix});
  }
}

}  // namespace gpuseat
