// What is read only when something needs explaining.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuseat {

/// What kind of place the process runs in.
struct SystemInfo {
  std::string container;  ///< the engine's name; empty outside one
  bool wsl = false;
  bool wsl_has_gpu = false;  ///< of whatever vendor
  bool guest = false;        ///< of a hypervisor
  bool has_scheduler = false;
  bool selinux = false;  ///< it is enforcing
  bool secure_boot = false;
  bool was_suspended = false;
  std::string kernel;
  std::string system;  ///< the distribution's name for itself
  bool red_hat = false;
  std::vector<std::string> groups;
};

/// A vendor's kernel module, as it is installed.
struct KernelModule {
  std::vector<std::string> kernels;  ///< the releases that it is built for
  std::string file;                  ///< for the running one
  std::string blocked_by;            ///< the file that keeps it from loading
  std::string blocking_line;
  std::string version;       ///< known even where it is not loaded
  std::optional<bool> open;  ///< which of NVIDIA's two kinds it is
};

/// The kernel's side of memory that the CPU and the GPUs share.
struct UnifiedMemory {
  std::optional<int> major;       ///< none if its module is not loaded
  std::optional<int> file_major;  ///< that of the file under /dev
  bool listed = false;            ///< the kernel's list of majors could be read
  bool hmm_disabled = false;
};

struct DriverEvidence {
  KernelModule module;
  UnifiedMemory unified_memory;
  /// The cards that the firmware or the hypervisor gave no address for their memory.
  std::vector<std::string> unmapped;
  /// The loaded module's own library, in a folder where drivers are usually put.
  std::string matching_library;
  /// An ancestor that was forked after CUDA had started.
  std::optional<int> forked_after_init;
  bool switches_on_bus = false;
  bool fabric_channel = false;  ///< an IMEX channel can be opened
  /// The targets that the installed BLAS library has code for; empty if that is unknown.
  std::vector<std::string> library_targets;
};

}  // namespace gpuseat
