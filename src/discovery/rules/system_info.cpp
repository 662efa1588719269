// This file words the advice that depends on where the process runs: in a container, under WSL, on
// a login node or in a Slurm job.
#include "discovery/rules/rules.hpp"

namespace gpuseat {

std::string container_fix(const RuleContext& context) {
  const std::string& engine = context.system_info.container;
  const VendorTraits& traits = context.traits;
  if (traits.container_fix_hint != nullptr) {
    if (std::string hint = traits.container_fix_hint(context); !hint.empty()) return hint;
  }
  if (engine == "Kubernetes") {
    return fmt::format("Request a GPU in the pod's resources.limits: {}: 1",
                       traits.kubernetes_resource);
  }
  if (engine == "Enroot") return fmt::format("Start the container with {}", enroot_variables);
  if (engine == "Apptainer") {
    return fmt::format("Start the container with: apptainer exec {} ...", traits.apptainer_flags);
  }
  return fmt::format("Start the container with: {} run {} ...", lower(engine),
                     engine == "Podman" ? traits.podman_flags : traits.docker_flags);
}

std::string request_gpu_fix(const RuleContext& context) {
  const SchedulerAdvice advice = scheduler_job(context.environment).advice;
  if (context.view.gpus.empty()) return advice.find_gpu_node_fix;
  return fmt::format("Request a GPU when you submit: {}1", advice.gpu_option);
}

Finding no_gpu_or_driver(const RuleContext& context) {
  const Machine& machine = context.scan.machine;
  const std::string kind =
      context.scan.vendor_given ? fmt::format("{} GPU", title_of(context.vendor)) : "GPU";
  const auto finding = [&](std::string_view why, std::string fix) {
    return Finding{"no-driver"_code, Severity::warning,
                   fmt::format("No {} or driver here{}.", kind, why), std::move(fix)};
  };
  if (!machine.live()) {
    return finding(fmt::format(": the machine file {} lists none", shell_quote(machine.file)),
                   "Make the file on a GPU node, with: gpuseat snapshot > node.xml");
  }
  if (std::ranges::any_of(context.scan.views,
                          [](const View& view) { return !view.gpus.empty(); })) {
    return finding(
        ": this node's GPUs are another vendor's",
        fmt::format("Remove the vendor or runtime from {}, GPUSEAT_VENDOR and the site's file.",
                    spell(context.scan.language, "--vendor")));
  }
  const SchedulerJob job = scheduler_job(context.environment);
  const std::string partition =
      job.partition.empty() ? "" : " in partition " + excerpt(job.partition);
  if (job.exists && job.on_compute_node) {
    return finding(
        fmt::format(": this {} job runs on {}{}{}", job.advice.title, escaped(machine.host),
                    partition.empty() ? "" : ",", partition),
        request_gpu_fix(context) +
            (context.system_info.container.empty() ? "" : "\n" + container_fix(context)));
  }
  if (!context.system_info.container.empty()) {
    return finding(
        fmt::format(": none was passed in to this {} container", context.system_info.container),
        container_fix(context));
  }
  if (context.system_info.wsl_has_gpu) return wsl_without_driver();
  if (context.system_info.wsl) {
    return finding(": WSL offers none",
                   "Install the GPU's driver in Windows, and none inside Linux. Then, in Windows: "
                   "wsl --update");
  }
  if (job.exists) {
    return finding(fmt::format(": this shell holds a {} allocation{}, but may not be on its nodes",
                               job.advice.title, partition),
                   fmt::format("Start the program with {}. {}", job.advice.start_command,
                               request_gpu_fix(context)));
  }
  if (context.system_info.has_scheduler)
    return finding(": this looks like a login node", request_gpu_fix(context));
  return finding("",
                 "Run on a machine with a GPU. To try gpuseat without one: "
                 "gpuseat plan -n 4 --machine example:eight-gpu");
}

}  // namespace gpuseat
