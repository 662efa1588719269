// This file matches the GPUs that a real runtime reported to the GPUs already found on the node.
#include <algorithm>

#include "discovery/rules/visibility.hpp"
#include "vendor/rules/masks.hpp"
#include "vendor/rules/native_errors.hpp"

namespace gpuseat {
namespace {

bool same_uuid(std::string_view left, std::string_view right) {
  // Compare the UUIDs without their "GPU-" or "MIG-" prefix. CUDA reports only the raw bytes, so
  // the prefix of a UUID from CUDA may be wrong.
  return left.size() > 4 && right.size() > 4 && left.substr(4) == right.substr(4);
}

bool same_address(const Device& gpu, const Device& reported) {
  if (gpu.pci.empty() || reported.pci.empty()) return false;
  // HIP reports an AMD partition's index as the function digit of its PCI address (see
  // hip_device_runtime.cpp in ROCm's clr).
  if (gpu.partition && gpu.partition->kind == PartitionKind::amd) {
    return reported.pci ==
           gpu.pci.substr(0, gpu.pci.size() - 1) + std::to_string(gpu.partition->index);
  }
  return gpu.pci == reported.pci;
}

/// Returns the position in `view.gpus` of the GPU that best matches `reported`, or nullopt if none
/// matches. UUIDs and PCI addresses can repeat, so a tie goes to the earliest of `candidates`,
/// which must list the most likely first.
std::optional<std::size_t> find_row(const View& view, const Rows& candidates,
                                    const Device& reported) {
  std::optional<std::size_t> best;
  int best_score = 0;
  for (const std::size_t row : candidates) {
    const Device& gpu = view.gpus[row];
    // A Jetson's integrated GPU is not on the PCI bus, so ignore the address that CUDA invents for
    // it.
    const bool anonymous = (reported.pci.empty() || (gpu.integrated && gpu.pci.empty())) &&
                           (reported.uuid.empty() || gpu.uuid.empty());
    const bool same_card = !reported.pci.empty() && gpu.pci == reported.pci;
    const int score = (same_uuid(gpu.uuid, reported.uuid) ? 4 : 0) +
                      (same_address(gpu, reported) ? 2 : 0) +
                      (same_card || (anonymous && gpu.ordinal) ? 1 : 0);
    if (score > best_score) {
      best = row;
      best_score = score;
    }
  }
  return best;
}

std::size_t add_unknown(View& view, const Device& reported, std::size_t ordinal) {
  Device gpu;
  gpu.vendor = view.vendor;
  gpu.pci = reported.pci;
  gpu.id = device_id(view.vendor, reported.pci.empty() ? reported.uuid : reported.pci);
  if ((reported.pci.empty() && reported.uuid.empty()) ||
      std::ranges::find(view.gpus, gpu.id, &Device::id) != view.gpus.end()) {
    gpu.id += fmt::format("#{}", ordinal);
  }
  // The runtime's ordinal can name this GPU in a new visibility mask only if no mask is set now,
  // because a mask renumbers the GPUs.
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
  for (const Device& reported : answer.gpus) {
    const auto known = find_row(view, candidates, reported);
    const std::size_t row = known ? *known : add_unknown(view, reported, rows.size());
    std::erase(candidates, row);
    Device& gpu = view.gpus[row];
    if (gpu.uuid.empty()) gpu.uuid = reported.uuid;
    if (gpu.name.empty()) gpu.name = reported.name;
    if (gpu.architecture.empty()) gpu.architecture = reported.architecture;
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
  mark_hidden(view, predicted, rows, by_mask ? view.masks[0].variable : "the runtime");
  show(view, rows, true);
  view.answer = answer;
  if (rows.empty()) view.status = failure;
  if (rows != predicted && view.uncertainty == Uncertainty::none && view.status != Status::broken &&
      answered) {
    view.mispredicted = predicted;
  }
  // A runtime shows fewer GPUs than may be assigned to ranks if there are several MIG slices, or if
  // the scheduler set two masks that filter twice. Keep the predicted `view.grant` in both cases.
  const bool slices = view.uncertainty != Uncertainty::mixed_models && !rows.empty() &&
                      std::ranges::any_of(rows, [&](auto row) { return view.gpus[row].mig; });
  if ((slices && !predicted_grant.empty()) || (view.stacked_by_scheduler && answered)) {
    view.grant = predicted_grant;
  }

  // The rest of this function switches masks to UUIDs, which suits only CUDA. Other vendors' UUIDs
  // can repeat among partitions, or are not accepted in a mask.
  if (traits_of(view.vendor).uuid_entries != UuidEntries::all_or_none) return;
  view.mps = answer.mps.value_or(view.mps);
  // If the runtime reports a different set of GPUs than was predicted from the kernel's files,
  // indices are unreliable, so masks must name the GPUs by UUID.
  const bool gpus_differ = view.uncertainty != Uncertainty::mixed_models &&
                           !std::ranges::is_permutation(rows, predicted);
  for (Device& gpu : view.gpus) {
    if ((view.mps || gpus_differ) && !gpu.uuid.empty()) gpu.mask_name = gpu.uuid;
  }
}

}  // namespace gpuseat
