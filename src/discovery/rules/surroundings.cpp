// The advice that depends on where the process runs: a container, WSL, a login node, a Slurm job.
#include "discovery/rules/rules.hpp"

namespace gpuseat {

std::string container_fix(const Subject& subject) {
  const std::string& engine = subject.surroundings.container;
  const VendorTraits& traits = subject.traits;
  if (traits.container_remedy != nullptr) {
    if (std::string remedy = traits.container_remedy(subject); !remedy.empty()) return remedy;
  }
  if (engine == "Kubernetes") {
    return fmt::format("Ask for a GPU in the pod's resources.limits: {}: 1",
                       traits.kubernetes_resource);
  }
  if (engine == "Enroot") {
    return "Start the container with NVIDIA_VISIBLE_DEVICES=all "
           "NVIDIA_DRIVER_CAPABILITIES=compute,utility";
  }
  if (engine == "Apptainer") {
    return fmt::format("Start the container with: apptainer exec {} ...", traits.apptainer_flags);
  }
  return fmt::format("Start the container with: {} run {} ...", lower(engine),
                     engine == "Podman" ? traits.podman_flags : traits.docker_flags);
}

std::string slurm_fix(const Subject& subject) {
  if (!subject.view.gpus.empty()) return "Ask for a GPU when you submit: --gres=gpu:1";
  return "Find a partition with GPUs (sinfo -o '%P %G'), then submit with: --partition=NAME "
         "--gres=gpu:1";
}

Finding nothing_here(const Subject& subject) {
  const Machine& machine = subject.survey.machine;
  const std::string kind =
      subject.survey.vendor_given ? fmt::format("{} GPU", title_of(subject.vendor)) : "GPU";
  const auto finding = [&](std::string_view why, std::string fix) {
    return Finding{"no-driver", Severity::warning,
                   fmt::format("No {} or driver here{}.", kind, why), std::move(fix)};
  };
  if (!machine.live()) {
    return finding(fmt::format(": the machine file {} lists none", shell_word(machine.file)),
                   "Make the file on a GPU node, with: gpuseat snapshot > node.xml");
  }
  if (std::ranges::any_of(subject.survey.views,
                          [](const View& view) { return !view.gpus.empty(); })) {
    return finding(
        ": this node's GPUs are another vendor's",
        fmt::format("Choose no vendor or runtime: see {}, GPUSEAT_VENDOR and the site's file.",
                    spell(subject.survey.language, "--vendor")));
  }
  if (subject.environment.has("SLURM_JOB_ID") && subject.environment.has("SLURMD_NODENAME")) {
    const auto partition = subject.environment.get("SLURM_JOB_PARTITION");
    return finding(
        fmt::format(": this Slurm job runs on {}{}", escaped(machine.host),
                    partition.empty() ? "" : ", in partition " + excerpt(partition)),
        slurm_fix(subject) +
            (subject.surroundings.container.empty() ? "" : "\n" + container_fix(subject)));
  }
  if (!subject.surroundings.container.empty()) {
    return finding(
        fmt::format(": none was passed in to this {} container", subject.surroundings.container),
        container_fix(subject));
  }
  if (subject.surroundings.wsl_has_gpu) {
    return {"no-driver", Severity::warning,
            "WSL passes in a GPU, but not NVIDIA's driver. gpuseat can't see another vendor's GPU "
            "there, though a program may.",
            "For NVIDIA, install its driver in Windows. For AMD, install ROCm with --usecase=wsl, "
            "and put its libhsa-runtime64.so from /opt/rocm/lib in place of the one in a wheel's "
            "lib folder."};
  }
  if (subject.surroundings.wsl) {
    return finding(": WSL offers none",
                   "Install the GPU's driver in Windows, and none inside Linux. Then, in Windows: "
                   "wsl --update");
  }
  if (subject.environment.has("SLURM_JOB_ID")) {
    const auto partition = subject.environment.get("SLURM_JOB_PARTITION");
    return finding(
        fmt::format(": this shell holds a Slurm allocation{}, but may not be on its nodes",
                    partition.empty() ? "" : " in partition " + excerpt(partition)),
        "Start the program with srun. " + slurm_fix(subject));
  }
  if (subject.surroundings.has_slurm)
    return finding(": this looks like a login node", slurm_fix(subject));
  return finding("",
                 "Run on a machine with a GPU. To try gpuseat without one: "
                 "gpuseat plan -n 4 --machine example:eight-gpu");
}

}  // namespace gpuseat
