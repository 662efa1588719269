#include "doctor/rules/containers.hpp"

#include "vendor/rules/traits.hpp"

namespace gpuseat {

bool is_container_engine(std::string_view name) {
  return is_one_of(file_name_of(name), {"docker", "podman", "nerdctl"});
}

Findings diagnose_container_engine(const Scan& scan, std::string_view name) {
  const VendorTraits& traits = traits_of(scan.vendor);
  const std::string_view engine = file_name_of(name);
  if (traits.container_toolkit_fix != nullptr && !scan.view().gpus.empty() && scan.machine.live() &&
      !scan.machine.driver(scan.vendor).evidence.container_toolkit) {
    return {{"no-container-toolkit"_code, Severity::error,
             fmt::format("{} can't pass the GPUs into a container: this node has neither the hook "
                         "of {}'s container toolkit nor a CDI spec.",
                         engine, traits.title),
             traits.container_toolkit_fix}};
  }
  return {{"not-checked"_code, Severity::note,
           fmt::format("{} only starts containers, and no container was checked.", engine),
           fmt::format("Start one with {}, and run gpuseat doctor inside it.",
                       engine == "podman" ? traits.podman_flags : traits.docker_flags)}};
}

}  // namespace gpuseat
