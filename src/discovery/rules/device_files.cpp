// Rules for the files under /dev, and the cgroup that guards them.
#include "discovery/rules/rules.hpp"

namespace gpuseat {
namespace {

std::vector<DeviceFile> files_with(const Subject& subject, Access access) {
  std::vector<DeviceFile> files = subject.driver.control_files;
  for (const Device& gpu : devices_of(subject.survey.machine, subject.vendor))
    files.push_back(gpu.file);
  std::erase_if(files, [&](const DeviceFile& file) { return file.access != access; });
  return files;
}

std::string name_files(const std::vector<DeviceFile>& files) {
  const auto path = [](const DeviceFile& file) { return file.path; };
  if (files.size() <= 3) return join(files, ", ", path);
  return fmt::format("{} and {} more", files.front().path, files.size() - 1);
}

bool reaches_a_gpu(const Subject& subject) {
  return std::ranges::all_of(subject.driver.control_files,
                             [](const DeviceFile& file) { return file.access == Access::ok; }) &&
         !subject.cards([](const Device& gpu) { return gpu.file.access == Access::ok; }).empty();
}

Finding refused_by_security_module(const Subject& subject, const std::vector<DeviceFile>& denied) {
  const Cause selinux{"SELinux refuses it",
                      subject.surroundings.container.empty()
                          ? "sudo restorecon -v " + denied.front().path
                          : "On the host: sudo setsebool -P container_use_devices on; or start the "
                            "container with --security-opt label=disable",
                      "sudo ausearch -m avc -ts recent"};
  std::vector causes{selinux};
  if (!subject.surroundings.selinux) {
    causes.push_back({"AppArmor, or the sandbox of a snap or Flatpak, refuses it",
                      "Allow the device in its profile.", "sudo dmesg | grep -i apparmor"});
  }
  return {"security-module"_code, subject.gravity(),
          fmt::format("A security module such as SELinux refuses {}{}.", name_files(denied),
                      denied.front().group.empty()
                          ? ""
                          : fmt::format(", though mode {:03o} allows it", denied.front().mode)),
          likeliest_first(causes)};
}

}  // namespace

void find_missing_files(const Subject& subject, Findings& findings) {
  const auto missing = files_with(subject, Access::missing);
  const bool container = !subject.surroundings.container.empty();
  // A container that was given some of the node's GPUs is as it should be.
  if (missing.empty() || (container && reaches_a_gpu(subject))) return;

  std::string fix = subject.traits.make_device_files;
  std::string message =
      fmt::format("{} {} missing", name_files(missing), missing.size() == 1 ? "is" : "are");
  if (container) {
    const bool none =
        subject.cards([](const Device& gpu) { return gpu.file.access != Access::missing; }).empty();
    message += fmt::format(": {} passed in to this {} container",
                           none ? "no GPU was" : "not all that a GPU needs was",
                           subject.surroundings.container);
    fix = container_fix(subject) + "\nIf the host lacks them too, there: " + fix;
  }
  findings.push_back({"device-file-missing"_code, subject.gravity(), message + ".", fix});
}

void find_denied_files(const Subject& subject, Findings& findings) {
  const auto denied = files_with(subject, Access::denied);
  if (denied.empty()) return;
  const DeviceFile& first = denied.front();
  constexpr int group_read_write = 060;
  const bool member = std::ranges::count(subject.surroundings.groups, first.group) > 0;
  std::string fix = fmt::format(
      "Have an administrator open it up, now and in its udev rule or module options: sudo chmod "
      "a+rw {}",
      join(denied, " ", [](const DeviceFile& file) { return file.path; }));
  if ((first.mode & group_read_write) == group_read_write && !member && first.group != "root") {
    fix = subject.surroundings.container.empty()
              ? fmt::format("Join the group, then log in again: sudo usermod -aG {} \"$USER\"",
                            shell_word(first.group))
              : fmt::format("Start the container in that group: --group-add {}",
                            shell_word(first.group));
  }
  // A security module may refuse even to tell the mode.
  constexpr int all_read_write = 06;
  if ((first.mode & all_read_write) == all_read_write || first.group.empty() ||
      ((first.mode & group_read_write) == group_read_write && member))
    return findings.push_back(refused_by_security_module(subject, denied));
  std::string evidence = join(denied, "\n", [](const DeviceFile& file) {
    return fmt::format("{}: mode {:03o}, group {}", file.path, file.mode, file.group);
  });
  const std::string groups = join(subject.surroundings.groups, ", ");
  findings.push_back(
      {"device-file-denied"_code, subject.gravity(),
       fmt::format("You may not open {} (mode {:03o}, group {}){}.", name_files(denied), first.mode,
                   first.group, groups.empty() ? "" : "; your groups are " + groups),
       fix, denied.size() > 1 ? evidence : ""});
}

void find_cgroup_limits(const Subject& subject, Findings& findings) {
  const auto barred = files_with(subject, Access::cgroup);
  const SchedulerJob job = scheduler_job(subject.environment);
  if (job.requested_no_gpu && !subject.view.gpus.empty()) {
    findings.push_back({"not-granted"_code, Severity::warning,
                        fmt::format("This {} job asked for no GPU, {}.", scheduler.title,
                                    subject.view.visible.empty()
                                        ? "and was granted none"
                                        : "so the ones that it sees may be another job's"),
                        request_gpu_fix(subject)});
  } else if (!barred.empty() && !reaches_a_gpu(subject)) {
    std::string fix =
        "Ask the scheduler for a GPU, or allow the devices in the service's DeviceAllow=.";
    // systemd's daemon-reload drops the rules that the toolkit's hook added behind its back
    // (nvidia-container-toolkit, issue 48). Apptainer and Enroot have no cgroup of their own.
    if (const std::string& engine = subject.surroundings.container;
        !engine.empty() && engine != "Apptainer" && engine != "Enroot") {
      fix =
          "The device files were passed in, so the container's cgroup has been reset since, as by "
          "systemctl daemon-reload. Restart the container. To keep that from happening again, pass "
          "the GPUs in with CDI: --device " +
          std::string(subject.traits.kubernetes_resource) + "=all";
    }
    if (job.exists)
      fix = fmt::format("Give this step a GPU: {} {}1 ...", scheduler.start_command,
                        scheduler.gpu_option);
    findings.push_back({"device-cgroup"_code, subject.gravity(),
                        "A device cgroup keeps this process from every GPU.", fix});
  } else if (!barred.empty() && job.binds_gpus_to_tasks) {
    findings.push_back(
        {"peers-hidden"_code, Severity::warning,
         "This task's cgroup hides the other tasks' GPUs, which can break IPC between ranks.",
         scheduler.hidden_peers_fix});
  }
}

}  // namespace gpuseat
