/// @file
/// Declares gpuseat's interface for C++17 and later.

/// @mainpage
/// This reference states what each call of the gpuseat library returns, and how it fails.
/// - The namespace ::gpuseat holds the C++ interface, and mpi.hpp adds the calls for MPI.
/// - gpuseat.h declares the C interface, and gpuseat_mpi.h adds the call for MPI.
/// - The <a href="fortran/namespacegpuseat.html">module gpuseat</a> is the Fortran interface.
/// - In Python, `help(gpuseat)` prints the reference.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <gpuseat/version.h>
#include <gpuseat/finding.hpp>
#include <gpuseat/gpu.hpp>
#include <gpuseat/lease.hpp>
#include <gpuseat/options.hpp>
#include <gpuseat/seat.hpp>
#include <gpuseat/wiring.hpp>

/// The namespace gpuseat holds the C++ interface.
///
/// No call starts a GPU runtime in the calling process, changes its environment variables, prints a
/// diagnostic or exits. Every call is thread-safe, and reports a failure by throwing Error.
///
/// Each call lists its usual error codes, and docs/findings.md explains them. A call that takes
/// options can also throw these:
/// - `bad-usage` means that an option or a `GPUSEAT_*` variable has a bad value.
/// - `bad-machine-file` means that the file of Options::machine cannot be read.
/// - `helper-failed` means that the `gpuseat` program cannot be started as a child process.
namespace gpuseat {

/// A Discovery is the result of discover(): every GPU of the node, with ways to look one up.
struct Discovery {
  /// `gpus` lists the GPUs of every vendor, including those that this process cannot use.
  std::vector<Gpu> gpus;
  /// `vendor` is the vendor whose GPUs visible(), by_ordinal() and by_index() search.
  Vendor vendor = Vendor::nvidia;
  /// `findings` lists what is wrong or notable on the node, with the most severe finding first.
  std::vector<Finding> findings;

  /// Returns the GPUs of `vendor` that this process can use, in the order of their ordinals.
  [[nodiscard]] GPUSEAT_CPP_API std::vector<Gpu> visible() const;
  /// Returns the GPU of `vendor` that the runtime numbers `ordinal`, or nothing if there is none.
  [[nodiscard]] GPUSEAT_CPP_API std::optional<Gpu> by_ordinal(int ordinal) const;
  /// Returns the GPU of `vendor` that nvidia-smi, rocm-smi or xpu-smi numbers `smi_index`, or
  /// nothing if there is none. If several partitions match, the first usable one is preferred.
  [[nodiscard]] GPUSEAT_CPP_API std::optional<Gpu> by_index(int smi_index) const;
  /// Returns the GPU of any vendor that has this UUID, or nothing if there is none.
  /// The comparison ignores case, dashes, and a prefix of "GPU-" or "MIG-".
  [[nodiscard]] GPUSEAT_CPP_API std::optional<Gpu> by_uuid(std::string_view uuid) const;
  /// Returns the GPU of any vendor at this PCI address, or nothing if there is none.
  /// "0000:c1:00.0", "00000000:C1:00.0" and "c1:00.0" are the same address. If several partitions
  /// match, the first usable one is preferred.
  [[nodiscard]] GPUSEAT_CPP_API std::optional<Gpu> by_pci(std::string_view address) const;
};

/// A DeviceCount is the result of device_count(): the number of usable GPUs, and how it was found.
struct DeviceCount {
  /// `count` is the number of GPUs that the runtime shows to this process.
  int count = 0;
  /// `status` is Status::ok if `count` is above 0, and otherwise states what is missing.
  Status status = Status::no_driver;
  /// `source` states whether the count is a prediction, or the answer of the real runtime.
  Source source = Source::predicted;
  /// `certain` is false if the count is a prediction that could be wrong even with a healthy
  /// driver.
  bool certain = true;
  /// `reason` states why there is no GPU, and is empty unless `count` is 0.
  std::optional<Finding> reason;
  /// `findings` lists what casts doubt on the count, such as a GPU that did not respond in time.
  /// If `count` is 0, the list holds `reason`.
  std::vector<Finding> findings{};

  /// Returns `count`, so that the result can replace the `int` of `cudaGetDeviceCount`.
  // NOLINTNEXTLINE(*-explicit-*)
  operator int() const { return count; }
};

/// Returns every GPU of the node, including those that this process cannot use.
/// A node with no GPU, or with a broken driver, is not an error: Discovery::findings states the
/// cause.
/// @throws Error The codes are only those that every call with options can throw.
GPUSEAT_CPP_API Discovery discover(const Options& options = {});
/// Returns the GPUs of the node and the direct links between them.
/// A node with no GPU, or with links that cannot be read, is not an error: Wiring::findings states
/// the cause.
/// @throws Error The codes are only those that every call with options can throw.
GPUSEAT_CPP_API Wiring topo(const Options& options = {});

/// Returns the number of GPUs that this process can use.
/// With no driver or no device, the count is 0, and DeviceCount::reason states why. By default the
/// count is usually a prediction, for which a child process checks that NVIDIA's libcuda loads and
/// is no stub. Ask::never skips that check. require_gpus() starts the runtime, and so finds more
/// faults.
/// @throws Error If the runtime is broken, the code names the cause, such as `mask-duplicate`,
///   `driver-mismatch` or `runtime-hung`.
GPUSEAT_CPP_API DeviceCount device_count(const Options& options = {});
/// Checks that the real runtime shows at least `wanted` GPUs, and returns the number that it shows.
/// The call always queries the runtime, in a child process, whatever Options::ask says.
///
/// `runtime_version` is the program's `CUDART_VERSION` or `HIP_VERSION`. The default, 0, skips the
/// check of the driver's version. An older driver of the same major version passes, except before
/// CUDA 11.
/// @throws Error The code is `too-few-gpus` if there are some GPUs but fewer than `wanted`, and
///   `driver-too-old` if the driver cannot run `runtime_version`. If the runtime is broken, or
///   shows no GPU while `wanted` is above 0, the code names the cause, such as `no-driver`. The
///   code is `bad-usage` for a negative `wanted`, for a version that is malformed or is given for
///   Intel GPUs, and for any Options::machine.
GPUSEAT_CPP_API int require_gpus(int wanted, int runtime_version = 0, const Options& options = {});
/// Checks that the runtime numbers the GPUs in the same order as nvidia-smi, rocm-smi or xpu-smi.
/// The check ignores masks such as `CUDA_VISIBLE_DEVICES`, and passes on a node with no GPU.
/// @throws Error The code is `order-mismatch` if the orders differ, and `prediction-uncertain` if
///   only the runtime knows its order and it was not queried. If the runtime is broken, the code
///   names the cause.
GPUSEAT_CPP_API void check_order(const Options& options = {});
/// Returns the meaning of a runtime's own error code, such as a `cudaError_t`, with its usual fix.
/// Errors that mean the same have the same Finding::code in every runtime. The call throws no
/// Error: a number that gpuseat does not know returns the code `unknown-error`.
GPUSEAT_CPP_API Finding explain_error(Runtime runtime, int code);

/// Returns the seats, that is the GPUs and CPUs, that `ranks` ranks would get on one node.
/// The call binds nothing. By default it divides the GPUs and CPUs of this process evenly.
/// @throws Error If no GPU is usable, the code names the cause, such as `no-driver`. The code is
///   `too-few-gpus`, `shared-gpu` or `exclusive-gpu` if the GPUs do not suffice for the options,
///   `bad-config` if the site's file has a fault, and `bad-usage` unless `ranks` is from 1 to
///   65536.
GPUSEAT_CPP_API Plan plan(int ranks, const PlanOptions& options = {});
/// Returns the seat of the calling rank: its share of the node's GPUs and CPUs.
/// Pass Seat::device to `cudaSetDevice` or its like, because the call itself selects no GPU.
///
/// By default the launcher's variables number the rank, and a process with no launcher is rank 0
/// of 1. The call binds only if SeatOptions::bind is set. Under `gpuseat run`, it returns the seat
/// that the rank already has.
/// @throws Error If no GPU is usable, the code names the cause, such as `no-driver`. The code is
///   `local-rank-unknown` or `bad-rank` if the rank's number is missing or out of range, and
///   `too-few-gpus`, `shared-gpu` or `exclusive-gpu` if the GPUs do not suffice for the options.
///   The code is `bind-failed` if the kernel refuses the CPUs of PlanOptions::cpus; any other
///   refused binding is only a warning in Seat::findings.
GPUSEAT_CPP_API Seat take_seat(const SeatOptions& options = {});
/// Returns the seat of rank `local_rank` among `local_size` ranks on this node.
/// Use this overload for ranks that no launcher numbers, such as those of a UPC++ local team. The
/// arguments replace the fields of the same names in `options`. The ranks divide the GPUs that the
/// caller sees, unless the numbers are those of a launcher that gave each rank its own GPUs.
/// @throws Error The code is `bad-rank` unless 0 <= `local_rank` < `local_size` <= 65536.
///   The other codes are those of take_seat(const SeatOptions&).
GPUSEAT_CPP_API Seat take_seat(int local_rank, int local_size, const SeatOptions& options = {});

/// Returns this rank's record: the JSON document of `gpuseat record`, which describes the GPUs,
/// CPUs and variables that the process has now. After take_seat(), the record has the GPUs of the
/// latest seat. A node with no GPU is not an error.
/// @throws Error The code is `local-rank-unknown` or `bad-rank` if the launcher's variables are
///   incomplete or malformed.
GPUSEAT_CPP_API std::string record(const RecordOptions& options = {});
/// Writes record() to a new file in `folder`, for `gpuseat audit`, and returns the file's path.
/// The call creates the folder if it is missing. If `folder` is "-", "/dev/stdout" or
/// "/dev/stderr", the call prints the record as one line on that stream, and returns `folder`.
/// @throws Error The code is `record-failed` if the file cannot be written within the deadline.
///   The other codes are those of record().
GPUSEAT_CPP_API std::string write_record(const std::string& folder,
                                         const RecordOptions& options = {});

}  // namespace gpuseat
