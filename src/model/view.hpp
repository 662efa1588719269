// What one runtime shows a process, and how that came about.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/machine.hpp"

namespace gpuseat {

/// Bytes of a mask that select no GPU.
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
  enum class Effect { skipped, ends_list, fatal };

  Kind kind = Kind::malformed;
  Effect effect = Effect::ends_list;
  std::size_t offset = 0;
  std::size_t length = 0;
};

/// How a runtime read one variable.
struct MaskReading {
  std::string variable;
  std::string value;
  std::size_t choices = 0;  ///< how many GPUs reached this layer
  std::vector<std::size_t> picked{};
  std::vector<MaskFlaw> flaws{};

  [[nodiscard]] bool fatal() const {
    return !flaws.empty() && flaws.back().effect == MaskFlaw::Effect::fatal;
  }
};

/// What the real runtime said in a child process.
struct Answer {
  enum class Outcome { answered, no_library, hung, crashed };

  Outcome outcome = Outcome::hung;
  std::string detail;  ///< the loader's message, the signal, or how long it was given
  unsigned code = 0;   ///< the runtime's own
  std::string library;
  std::string library_version;     ///< from the file's name
  std::optional<int> api_version;  ///< 1000 * major + 10 * minor
  std::optional<bool> mps;
  std::vector<Device> gpus;  ///< by ordinal, with their addresses, UUIDs and names
};

/// CUDART_VERSION or HIP_VERSION, as an Answer's api_version.
constexpr int api_version_of(int version) {
  constexpr int hip_major = 10'000'000;
  return version < hip_major ? version : version / hip_major * 1000 + version / 100'000 % 100 * 10;
}

/// Why a prediction may be wrong.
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

struct View {
  Vendor vendor = vendors.front();
  Status status = Status::no_driver;
  Uncertainty uncertainty = Uncertainty::none;
  std::vector<Device> gpus;  ///< all of the vendor's, hidden ones too
  // Positions in `gpus`.
  std::vector<std::size_t> visible;  ///< by ordinal
  /// What ranks may divide. More than is visible where CUDA shows one MIG slice of several, or
  /// where Slurm's mask filters twice.
  std::vector<std::size_t> grant;
  std::vector<MaskReading> masks;
  bool order_invalid = false;
  bool masks_stacked = false;  ///< one list stands in both of AMD's layers, and that matters
  /// With `masks_stacked`, `unstacked` holds the rows of `gpus` that the first mask alone selects.
  std::vector<std::size_t> unstacked;
  bool stacked_by_scheduler = false;
  bool mps = false;
  Hierarchy hierarchy = Hierarchy::composite;

  std::optional<Answer> answer;
  /// Set where the runtime was asked and did not answer in time, and the prediction was kept.
  std::optional<Answer> late_answer;
  /// Set where the answer overturned a prediction that was held certain.
  std::optional<std::vector<std::size_t>> mispredicted;

  [[nodiscard]] Source source() const { return answer ? Source::asked : Source::predicted; }
  [[nodiscard]] bool certain() const {
    return answer ? answer->outcome != Answer::Outcome::hung : uncertainty == Uncertainty::none;
  }
};

/// A runtime's answer, as far as the count goes.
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
