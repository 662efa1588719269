// Joins what a real runtime reported to the GPUs that discovery found.
#include <algorithm>

#include "discovery/rules/visibility.hpp"
#include "model/names.hpp"
#include "vendor/rules/masks.hpp"
#include "vendor/rules/native_errors.hpp"

namespace gpuseat {
namespace {

bool same_uuid(std::string_view left, std::string_view right) {
  // CUDA gives bare bytes, so it can't tell "GPU-" from "MIG-".
  return left.size() > 4 && right.size() > 4 && left.substr(4) == right.substr(4);
}

bool same_place(const Device& gpu, const Device& seen) {
  if (gpu.pci.empty() || seen.pci.empty()) return false;
  // HIP prints a partition's number as the PCI function (clr, hip_device_runtime.cpp).
  if (gpu.partition && gpu.partition->kind == PartitionKind::amd) {
    return seen.pci == gpu.pci.substr(0, gpu.pci.size() - 1) + std::to_string(gpu.partition->index);
  }
  return gpu.pci == seen.pci;
}

/// `candidates` come in order of likelihood, for where UUIDs and addresses repeat.
std::optional<std::size_t> find_row(const View& view, const Rows& candidates, const Device& seen) {
  std::optional<std::size_t> best;
  int best_score = 0;
  for (const std::size_t row : candidates) {
    const Device& gpu = view.gpus[row];
    // CUDA makes up an address for a Jetson's GPU, which is on no bus.
    const bool anonymous = (seen.pci.empty() || (gpu.integrated && gpu.pci.empty())) &&
                           (seen.uuid.empty() || gpu.uuid.empty());
    const bool same_card = !seen.pci.empty() && gpu.pci == seen.pci;
    const int score = (same_uuid(gpu.uuid, seen.uuid) ? 4 : 0) + (same_place(gpu, seen) ? 2 : 0) +
                      (same_card || (anonymous && gpu.ordinal) ? 1 : 0);
    if (score > best_score) {
      best = row;
      best_score = score;
    }
  }
  return best;
}

std::size_t add_unknown(View& view, const Device& seen, std::size_t ordinal) {
  Device gpu;
  gpu.vendor = view.vendor;
  gpu.pci = seen.pci;
  gpu.id = device_id(view.vendor, seen.pci.empty() ? seen.uuid : seen.pci);
  if ((seen.pci.empty() && seen.uuid.empty()) ||
      std::ranges::find(view.gpus, gpu.id, &Device::id) != view.gpus.end()) {
    gpu.id += fmt::format("#{}", ordinal);
  }
  // An ordinal names the same GPU in a new mask only if no mask is in force now.
  if (view.masks.empty()) gpu.mask_name = std::to_string(ordinal);
  view.gpus.push_back(gpu);
  return view.gpus.size() - 1;
}

Rows join_rows(View& view, const Answer& answer) {
  Rows candidates = view.visible;
  for (const std::size_t row : all_rows(view)) {
    if (!view.gpus[row].ordinal) candidates.push_back(row);
  }
  Rows rows;
  for (const Device& seen : answer.gpus) {
    const auto known = find_row(view, candidates, seen);
    const std::size_t row = known ? *known : add_unknown(view, seen, rows.size());
    std::erase(candidates, row);
    Device& gpu = view.gpus[row];
    if (gpu.uuid.empty()) gpu.uuid = seen.uuid;
    if (gpu.name.empty()) gpu.name = seen.name;
    if (gpu.architecture.empty()) gpu.architecture = seen.architecture;
    rows.push_back(row);
  }
  return rows;
}

Status failure_status(const View& view, const Answer& answer) {
  if (answer.outcome == Answer::Outcome::no_library) return Status::no_driver;
  if (answer.outcome != Answer::Outcome::answered) return Status::broken;
  if (answer.code != 0 && !means_no_device(runtime_of(view.vendor), answer.code)) {
    return Status::broken;
  }
  return view.status == Status::no_driver ? Status::no_driver : Status::no_device;
}

}  // namespace

void adopt(View& view, const Answer& answer) {
  const Rows predicted = view.visible;
  const Rows predicted_grant = view.grant;
  const bool answered = answer.outcome == Answer::Outcome::answered;
  const Status failure = failure_status(view, answer);
  const Rows rows = answered && answer.code == 0 ? join_rows(view, answer) : Rows{};

  const bool by_mask =
      view.uncertainty == Uncertainty::mixed_models && !view.masks.empty() && !rows.empty();
  hide_others(view, predicted, rows, by_mask ? view.masks[0].variable : "the runtime");
  show(view, rows, true);
  view.answer = answer;
  if (rows.empty()) view.status = failure;
  if (rows != predicted && view.uncertainty == Uncertainty::none && view.status != Status::broken &&
      answered) {
    view.mispredicted = predicted;
  }
  // A runtime can't show these grants, so its answer does not shrink them.
  const bool slices = view.uncertainty != Uncertainty::mixed_models && !rows.empty() &&
                      std::ranges::any_of(rows, [&](auto row) { return view.gpus[row].mig; });
  if ((slices && !predicted_grant.empty()) || (view.stacked_by_scheduler && answered)) {
    view.grant = predicted_grant;
  }

  // Other vendors' UUIDs can repeat among partitions, or are no use in a mask.
  if (traits_of(view.vendor).uuid_entries != UuidEntries::all_or_none) return;
  view.mps = answer.mps.value_or(view.mps);
  // Where the driver counts other GPUs than the kernel's files led to, indices can't be trusted.
  const bool counts_others = view.uncertainty != Uncertainty::mixed_models &&
                             !std::ranges::is_permutation(rows, predicted);
  for (Device& gpu : view.gpus) {
    if ((view.mps || counts_others) && !gpu.uuid.empty()) gpu.mask_name = gpu.uuid;
  }
}

}  // namespace gpuseat
