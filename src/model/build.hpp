// How a program, a library or a Python framework was built, as far as GPUs go.
#pragma once

#include <functional>

#include "base/fields.hpp"
#include "model/machine.hpp"

namespace gpuseat {

enum class BuildKind { executable, library, torch, jax, tensorflow, cupy, onnxruntime };
constexpr auto spellings(BuildKind /*tag*/) {
  return std::array{"executable", "library", "torch", "jax", "tensorflow", "cupy", "onnxruntime"};
}

/// Such as "sm_90a", "compute_80" for PTX, or "gfx90a:xnack-".
using Targets = std::vector<std::string>;

/// The GPU code in one file.
struct DeviceCode {
  /// A kernel starts only if the source file that holds it was compiled for the GPU. Each list of
  /// targets stands once, however many source files have it.
  std::vector<Targets> units{};
  std::optional<int> toolkit{};  ///< 1000 * major + 10 * minor
  bool incomplete = false;       ///< a part could not be read

  void add(Targets targets);
  [[nodiscard]] Targets all_targets() const;
};

enum class Packing { zstd, lz4, zlib };
/// Gives exactly `size` bytes, or none.
using Unpack = std::function<std::string(Packing, std::string_view packed, std::size_t size)>;

struct Build {
  BuildKind kind = BuildKind::executable;
  std::string path{};
  std::string version{};           ///< a framework's
  std::optional<Vendor> vendor{};  ///< none for CPUs alone
  std::optional<int> runtime_version{};
  DeviceCode code{};
  std::string runtime_library{};  ///< the file that it will load; empty if it has its own
  std::string driver_library{};
  std::vector<std::string> missing_libraries{};
  /// Installed packages that overwrite each other, or are of different releases.
  std::vector<std::string> clashing_packages{};
  // Known only of a framework that was imported.
  std::optional<int> gpus_seen{};
  std::string failure{};
  std::string
      shadowing_library{};  ///< found before a wheel's own of that name, which the failure names

  [[nodiscard]] bool is_framework() const { return kind > BuildKind::library; }
  /// "torch 2.5.1+cu124", or the file's name.
  [[nodiscard]] std::string title() const;
};

/// What doctor was asked about, or the active environment.
struct Program {
  std::string name{};
  std::string interpreter{};  ///< the word that starts it, if it is Python
  bool named = false;         ///< by the user
  std::vector<Build> builds{};
  Findings findings{};  ///< of reading it
};

/// Whether a GPU can run some code.
enum class Fit { none, compiled_by_driver, native };

/// "12.4" of 12040.
std::string release_text(int version);
/// 12040 of "12.4.1"; nothing if it starts with no number. "12" comes back as "12.x".
std::optional<int> parse_release(std::string_view text);

void fields(Of<DeviceCode> /*tag*/, auto field) {
  field("units", &DeviceCode::units);
  field("toolkit", &DeviceCode::toolkit);
  field("incomplete", &DeviceCode::incomplete);
}

void fields(Of<Build> /*tag*/, auto field) {
  field("kind", &Build::kind);
  field("path", &Build::path);
  field("version", &Build::version);
  field("vendor", &Build::vendor);
  field("runtime_version", &Build::runtime_version);
  field("code", &Build::code);
  field("runtime_library", &Build::runtime_library);
  field("driver_library", &Build::driver_library);
  field("missing_libraries", &Build::missing_libraries);
  field("clashing_packages", &Build::clashing_packages);
  field("gpus_seen", &Build::gpus_seen);
  field("failure", &Build::failure);
  field("shadowing_library", &Build::shadowing_library);
}

}  // namespace gpuseat
