#include "launcher/named_gpu.hpp"

#include <algorithm>
#include <functional>

#include "base/pci.hpp"
#include "launcher/scheduler.hpp"
#include "launcher/slurm.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

bool has_name(const Device& gpu, std::string_view name) {
  if (gpu.id == name) return true;
  if (!gpu.uuid.empty() && bare_uuid(gpu.uuid) == bare_uuid(name)) return true;
  if (!gpu.pci.empty() && gpu.pci == normal_pci_address(name)) return true;
  return gpu.ordinal && gpu.ordinal == parse_number(name);
}

Error unusable_gpu(const Scan& scan, const Settings& settings) {
  const View& view = scan.view();
  const std::string start =
      fmt::format("{} names {}", settings.name_as_set("--on-gpu"), excerpt(settings.on_gpu));
  const auto hidden = std::ranges::find_if(
      view.gpus, [&](const Device& gpu) { return has_name(gpu, settings.on_gpu); });
  if (hidden != view.gpus.end()) {
    return {"no-device"_code,
            fmt::format("{}, but {} {}.", start, describe(*hidden),
                        hidden->ordinal ? "is not among this job's GPUs"
                                        : "is hidden by " + hidden->hidden_by),
            "Name a GPU that this process was given; gpuseat list shows them."};
  }
  if (!parse_number(settings.on_gpu)) {
    const auto card = std::ranges::find_if(
        scan.machine.gpus, [&](const Device& gpu) { return has_name(gpu, settings.on_gpu); });
    if (card != scan.machine.gpus.end() && card->vendor != scan.vendor) {
      return {"no-device"_code,
              fmt::format("{}, which is {}'s, but the {} GPUs are in use.", start,
                          title_of(card->vendor), title_of(scan.vendor)),
              fmt::format("Add {}.", settings.spell("--vendor", name_of(card->vendor)))};
    }
    if (card != scan.machine.gpus.end()) {
      return {"no-device"_code, start + ", which is a card that is divided into partitions.",
              "Name one partition by its ordinal or its UUID."};
    }
    return {"no-device"_code,
            fmt::format("{}, but this node has no such {} GPU.", start, title_of(scan.vendor)),
            "Take the UUID or the PCI address from: gpuseat list --json"};
  }
  const std::string under_mask = view.masks.empty()
                                     ? ""
                                     : fmt::format(" under {}={}", view.masks.back().variable,
                                                   escaped(view.masks.back().value));
  return {"no-device"_code,
          fmt::format("{}, but this process sees {}{}.", start, counted(view.visible.size(), "GPU"),
                      under_mask),
          "Give an ordinal, which counts the GPUs that the process sees from 0, or else a UUID or "
          "a PCI address."};
}

/// Returns the GPUs that a job or a seat with only some of the node's CPUs has.
std::vector<Device> gpus_of_job(const Scan& scan) {
  const auto& gpus = scan.view().gpus;
  const auto seat = split(scan.environment.get("GPUSEAT_IDS"), ',');
  const auto granted = scheduler_job(scan.environment).gpu_numbers;
  const bool numbered = !granted.empty() && std::ranges::none_of(gpus, [](const Device& gpu) {
    return gpu.partition.has_value();
  });
  std::vector<Device> own;
  for (std::size_t row = 0; row < gpus.size(); ++row) {
    if (!seat.empty() ? std::ranges::count(seat, gpus[row].id) > 0
        : numbered    ? std::ranges::count(granted, static_cast<int>(row)) > 0
                      : gpus[row].file.access == Access::ok)
      own.push_back(gpus[row]);
  }
  // If a device cgroup hides the GPUs of the job's other tasks, any GPU may be one of theirs.
  return seat.empty() && own.size() < slurm::job_gpus(scan.environment) ? gpus : own;
}

}  // namespace

Device find_named_gpu(const Scan& scan, const Settings& settings) {
  std::vector<Device> gpus = scan.granted_gpus();
  std::erase_if(gpus, [&](const Device& gpu) { return !has_name(gpu, settings.on_gpu); });
  if (gpus.empty()) throw unusable_gpu(scan, settings);
  if (gpus.size() == 1) return gpus.front();
  throw usage_error(
      fmt::format("{} names {}, which fits {} partitions of a card.",
                  settings.name_as_set("--on-gpu"), excerpt(settings.on_gpu), gpus.size()),
      "Name one partition by its ordinal.");
}

std::vector<Device> gpus_sharing_pool(const Scan& scan, const Device& own, const CpuSet& pool,
                                      Cores cores) {
  // The CPUs of a whole node also serve the GPUs that this process may not open, because other
  // containers or jobs have those.
  std::vector<Device> gpus =
      pool.includes(scan.machine.cpus) ? std::vector<Device>{} : gpus_of_job(scan);
  if (std::ranges::count(gpus, own.id, &Device::id) == 0) gpus = scan.view().gpus;
  if (!own.integrated) std::erase_if(gpus, [](const Device& gpu) { return gpu.integrated; });
  const auto is_near = [&](const Device& gpu) { return gpu.near_cpus.intersects(pool); };
  if (cores == Cores::near && is_near(own)) std::erase_if(gpus, std::not_fn(is_near));
  return gpus;
}

}  // namespace gpuseat
