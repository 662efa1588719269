// These types describe which GPUs a runtime (CUDA, HIP or Level Zero) shows to a process, and why.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/machine.hpp"

namespace gpuseat {

/// A MaskFlaw marks the part of a variable such as CUDA_VISIBLE_DEVICES that selects no GPU.
struct MaskFlaw {
  enum class Kind {
    malformed,
    out_of_range,
    unknown_uuid,
    ambiguous_uuid,
    mixed_kinds,
    repeated,
    trailing_text,
    tile_syntax,
  };
  /// Effect states how the runtime reacts to an invalid entry: it skips the entry, ignores the rest
  /// of the list, or rejects the whole list.
  enum class Effect { skipped, ends_list, fatal };

  Kind kind = Kind::malformed;
  Effect effect = Effect::ends_list;
  std::size_t offset = 0;
  std::size_t length = 0;
};

/// A MaskReading records how a runtime interprets one variable such as CUDA_VISIBLE_DEVICES.
struct MaskReading {
  std::string variable;
  std::string value;
  /// `choices` is the number of GPUs that the variable can select from, after any earlier variable.
  std::size_t choices = 0;
  std::vector<std::size_t> picked{};
  std::vector<MaskFlaw> flaws{};

  [[nodiscard]] bool fatal() const {
    return !flaws.empty() && flaws.back().effect == MaskFlaw::Effect::fatal;
  }
};

/// An Answer is the result of querying the real GPU runtime for its devices, in a child process.
struct Answer {
  enum class Outcome { answered, no_library, hung, crashed };

  Outcome outcome = Outcome::hung;
  /// `detail` explains a failed query: it is the loader's error, the signal, or the time allowed.
  std::string detail;
  unsigned code = 0;  ///< `code` is the error code that the runtime returned, or 0.
  std::string library;
  /// `library_version` is the version in the runtime library's file name.
  std::string library_version;
  /// `api_version` is the runtime's API version, encoded as 1000 * major + 10 * minor.
  std::optional<int> api_version;
  std::optional<bool> mps;
  /// `gpus` lists the GPUs in the runtime's device order, with their PCI addresses, UUIDs and
  /// names.
  std::vector<Device> gpus;
};

/// Converts a value of CUDART_VERSION or HIP_VERSION to the form 1000 * major + 10 * minor.
constexpr int api_version_of(int version) {
  constexpr int hip_major = 10'000'000;
  return version < hip_major ? version : version / hip_major * 1000 + version / 100'000 % 100 * 10;
}

/// Uncertainty is the reason why gpuseat's prediction of the GPUs that a runtime shows may be
/// wrong.
enum class Uncertainty {
  none,
  mixed_models,
  mig,
  mps,
  unlisted,
  missing_files,
  unhealthy,
  undescribed
};

/// A View lists the GPUs that one vendor's runtime shows to a process, and those that it hides.
struct View {
  Vendor vendor = vendors.front();
  Status status = Status::no_driver;
  Uncertainty uncertainty = Uncertainty::none;
  std::vector<Device> gpus;  ///< `gpus` lists all the vendor's GPUs, including hidden ones.
  /// `visible[i]` is the position in `gpus` of the GPU that the runtime numbers i.
  std::vector<std::size_t> visible;
  /// `grant` holds the positions in `gpus` of the GPUs that may be divided among ranks. It has more
  /// entries than `visible` if CUDA shows only one of several MIG slices, or if Slurm has set two
  /// variables that filter the GPUs twice.
  std::vector<std::size_t> grant;
  std::vector<MaskReading> masks;
  /// `order_invalid` is true if CUDA_DEVICE_ORDER has a value that CUDA rejects.
  bool order_invalid = false;
  /// `masks_stacked` is true if ROCR_VISIBLE_DEVICES and HIP's own variable hold the same list, and
  /// applying that list a second time changes which GPUs are visible.
  bool masks_stacked = false;
  /// If `masks_stacked` is true, `unstacked` holds the positions in `gpus` of the GPUs that
  /// ROCR_VISIBLE_DEVICES alone selects.
  std::vector<std::size_t> unstacked;
  /// `stacked_by_scheduler` is true if `masks_stacked` is true within a batch scheduler's job.
  bool stacked_by_scheduler = false;
  /// `limited_to_job` is true if the runtime shows GPUs that the scheduler did not grant to this
  /// job, and `grant` leaves those out.
  bool limited_to_job = false;
  bool mps = false;
  Hierarchy hierarchy = Hierarchy::composite;

  /// `answer` is the result of querying the real runtime. It is unset if the view is only
  /// predicted.
  std::optional<Answer> answer;
  /// `late_answer` is set if a query of the runtime timed out, and the predicted GPUs were kept.
  std::optional<Answer> late_answer;
  /// `mispredicted` is set if the real runtime contradicted a prediction that was thought certain.
  /// It holds the positions in `gpus` of the GPUs that were predicted to be visible.
  std::optional<std::vector<std::size_t>> mispredicted;

  /// Returns the GPUs that the runtime shows, in the order of their ordinals.
  [[nodiscard]] std::vector<Device> visible_gpus() const {
    std::vector<Device> shown;
    shown.reserve(visible.size());
    for (const std::size_t row : visible) shown.push_back(gpus[row]);
    return shown;
  }
  /// Returns whether a rank needs a new mask even to see all the GPUs of `grant`, and no others.
  [[nodiscard]] bool needs_new_mask() const { return stacked_by_scheduler || limited_to_job; }
  [[nodiscard]] Source source() const { return answer ? Source::asked : Source::predicted; }
  [[nodiscard]] bool certain() const {
    return answer ? answer->outcome != Answer::Outcome::hung : uncertainty == Uncertainty::none;
  }
};

/// Returns the number of cards that `gpus` belong to. A card's tiles or partitions count once.
inline std::size_t count_cards(const std::vector<Device>& gpus) {
  std::set<std::string_view> cards;
  for (const Device& gpu : gpus) cards.insert(gpu.partition ? gpu.pci : gpu.id);
  return cards.size();
}

/// A RuntimeCount is the number of GPUs that a runtime shows, and how reliably that is known.
struct RuntimeCount {
  Status status = Status::no_driver;
  std::size_t count = 0;
  Source source = Source::predicted;
  bool certain = true;
  std::optional<Finding> problem{};
};

inline RuntimeCount count_of(const View& view) {
  return {view.status, view.visible.size(), view.source(), view.certain()};
}

}  // namespace gpuseat
