#include "discovery/rules/visibility.hpp"

#include <algorithm>
#include <tuple>

#include "launcher/scheduler.hpp"
#include "model/nics.hpp"

namespace gpuseat {
namespace {

void fill_in_locality(const Machine& machine, View& view) {
  NicChooser chooser(machine);
  for (Device& gpu : view.gpus) {
    if (gpu.file.path.starts_with("/dev/")) gpu.device_file = gpu.file.path;
    const auto nodes = numa_nodes_of(machine, gpu.near_cpus);
    if (nodes.size() == 1) gpu.numa = nodes.front();
    const Nic* nic = gpu.near_cpus.empty() ? nullptr : chooser.choose(gpu);
    if (nic != nullptr) gpu.nic = nic->name;
  }
}

/// Removes the GPUs of other jobs from `view.grant`, if no mask or cgroup hides them and the
/// scheduler lists the job's own. Partitions are left alone, because sites number them differently.
void limit_to_job(View& view, const Environment& environment) {
  const std::vector<int> numbers = scheduler_job(environment).gpu_numbers;
  if (numbers.empty() || view.grant.size() <= numbers.size() ||
      std::ranges::any_of(view.gpus, [](const Device& gpu) { return gpu.partition.has_value(); }))
    return;
  auto granted = view.grant;
  std::erase_if(granted, [&](std::size_t row) {
    return std::ranges::count(numbers, static_cast<int>(row)) == 0;
  });
  view.limited_to_job = granted.size() == numbers.size();
  if (view.limited_to_job) view.grant = granted;
}

/// Returns the vendor with the most usable discrete GPUs.
Vendor choose_vendor(const PerVendor<View>& views) {
  // An unusable discrete GPU ranks above a usable integrated one, because the user will want to
  // know why the discrete GPU does not work.
  const auto priority = [](const View& view) {
    const auto usable = std::ranges::count_if(
        view.grant, [&](std::size_t row) { return !view.gpus[row].integrated; });
    const auto present = std::ranges::count(view.gpus, false, &Device::integrated);
    return usable > 0
               ? std::tuple(usable, 0L, 0UL, false)
               : std::tuple(0L, present, view.grant.size(), view.status != Status::no_driver);
  };
  return std::ranges::max_element(views, {}, priority)->vendor;
}

}  // namespace

View predict(const Machine& machine, const Environment& environment, Vendor vendor) {
  View view = traits_of(vendor).predict(machine, environment);
  // If a scheduler wrote the same list into two masks that apply one after the other, the job owns
  // the GPUs that the first mask alone selects.
  view.stacked_by_scheduler = view.masks_stacked && scheduler_job(environment).exists;
  if (view.stacked_by_scheduler) view.grant = view.unstacked;
  return view;
}

void predict_views(Scan& scan) {
  for (const Vendor vendor : vendors) {
    const View before =
        std::exchange(scan.view(vendor), predict(scan.machine, scan.environment, vendor));
    View& view = scan.view(vendor);
    if (before.answer) adopt(view, *before.answer);
    view.late_answer = before.late_answer;
    limit_to_job(view, scan.environment);
    fill_in_locality(scan.machine, view);
  }
  if (!scan.vendor_given) scan.vendor = choose_vendor(scan.views);
}

Scan with_variables(Scan scan, const Exports& changes) {
  scan.environment = scan.environment.with(changes);
  scan.vendor_given = true;
  if (std::ranges::none_of(mask_variables(),
                           [&](const char* name) { return changes.contains(name); }))
    return scan;
  for (View& view : scan.views) view.answer.reset();
  predict_views(scan);
  return scan;
}

Environment without_masks(Environment environment) {
  for (const char* name : mask_variables()) environment.set(name, std::nullopt);
  return environment;
}

}  // namespace gpuseat
