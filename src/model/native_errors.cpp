#include "model/native_errors.hpp"

#include <algorithm>

#include "model/names.hpp"

namespace gpuseat {
namespace {

struct Meaning {
  std::string_view code;
  const char* message;
  const char* fix;
};

constexpr auto meanings = std::to_array<Meaning>({
    {"success", "The call succeeded.", ""},
    {"invalid-value", "The program passed a bad argument, such as a null pointer.",
     "Check the arguments of the call that failed."},
    {"out-of-memory", "The GPU or the host ran out of memory.",
     "Ask for less, or see who else is on the GPU: gpuseat audit --live"},
    {"not-initialized",
     "The runtime is not started, or can't be: usually the process was forked after its parent had "
     "used the GPU.",
     "Start workers with exec or Python's 'spawn' method, or fork before the first GPU call. "
     "gpuseat's device_count() is safe before a fork."},
    {"shutting-down", "The runtime is being unloaded.",
     "Make no GPU call from an exit handler or a static object's destructor."},
    {"stub-library", "The toolkit's stub library was loaded in place of the driver's.",
     "Take the toolkit's stubs folder off LD_LIBRARY_PATH and the program's run path."},
    {"driver-too-old",
     "The driver is older than the program's runtime, or there is no driver library at all.",
     "Run gpuseat doctor. Update the driver, or build with an older toolkit; in a container, start "
     "it with GPU support."},
    {"device-unavailable",
     "The GPU takes no new context: it is in exclusive-process mode and in use, or prohibited.",
     "Run one rank a GPU, or start MPS. To see who holds it: gpuseat audit --live"},
    {"no-device",
     "The runtime found no GPU: a mask, cgroup or container hides them all, or there is none.",
     "Run gpuseat doctor in the same environment to see which."},
    {"invalid-device",
     "No GPU has that ordinal. At start-up it means that a mask names a GPU twice, or that "
     "CUDA_DEVICE_ORDER is misspelt.",
     "Select an ordinal below `gpuseat count`; under gpuseat run, select $GPUSEAT_DEVICE."},
    {"no-kernel-image", "The program holds no code for this GPU's architecture.",
     "Rebuild for this GPU (nvcc -arch, hipcc --offload-arch)."},
    {"memory-error", "The GPU's memory reported an uncorrectable error.",
     "Drain the node and report the card; gpuseat list gives its serial."},
    {"device-file-denied", "The process may not use the GPU's device files.",
     "Join the group that owns them, often 'render' or 'video'; gpuseat doctor names it."},
    {"fabric-not-ready",
     "The system is not ready: on an NVSwitch node, Fabric Manager is not running or is not the "
     "driver's version.",
     "Install the Fabric Manager of exactly the driver's version, then: sudo systemctl restart "
     "nvidia-fabricmanager"},
    {"driver-mismatch", "The driver library and the kernel driver have different versions.",
     "Reboot if the driver was upgraded; otherwise take the stale compat library off "
     "LD_LIBRARY_PATH."},
    {"compat-unsupported",
     "A forward-compatibility library was loaded, and this GPU does not support it.",
     "Take the toolkit's compat folder off the library path, or update the driver."},
    {"mps-failed", "The MPS daemon can't be reached, or takes no more clients.",
     "Check CUDA_MPS_PIPE_DIRECTORY, restart the daemon (nvidia-cuda-mps-control -d), or run fewer "
     "ranks a GPU."},
    {"gpu-lost", "The GPU was reset, hung or fell off the bus.",
     "Read the kernel log (sudo dmesg), then reset or reboot the node."},
    {"unsupported", "The driver or the GPU does not support this call.",
     "Update the driver, or avoid the feature."},
    {"runtime-failed",
     "The driver failed without saying why. With CUDA, nvidia_uvm is usually not loaded, or "
     "/dev/nvidia-uvm is missing, or the machine was suspended.",
     "Run gpuseat doctor. With CUDA: sudo modprobe nvidia_uvm && sudo nvidia-modprobe -u -c 0"},
});

struct Native {
  Runtime runtime;
  unsigned number;
  std::string_view name;
  std::string_view meaning;
};

// From cuda.h and driver_types.h (13.0), hip_runtime_api.h (5.2) and ze_api.h (1.8).
constexpr auto natives = std::to_array<Native>({
    {Runtime::cuda, 0, "CUDA_SUCCESS", "success"},
    {Runtime::cuda, 1, "CUDA_ERROR_INVALID_VALUE", "invalid-value"},
    {Runtime::cuda, 2, "CUDA_ERROR_OUT_OF_MEMORY", "out-of-memory"},
    {Runtime::cuda, 3, "CUDA_ERROR_NOT_INITIALIZED", "not-initialized"},
    {Runtime::cuda, 4, "CUDA_ERROR_DEINITIALIZED", "shutting-down"},
    {Runtime::cuda, 34, "CUDA_ERROR_STUB_LIBRARY", "stub-library"},
    {Runtime::cuda, 35, "cudaErrorInsufficientDriver", "driver-too-old"},
    {Runtime::cuda, 36, "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", "driver-too-old"},
    {Runtime::cuda, 46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "device-unavailable"},
    {Runtime::cuda, 100, "CUDA_ERROR_NO_DEVICE", "no-device"},
    {Runtime::cuda, 101, "CUDA_ERROR_INVALID_DEVICE", "invalid-device"},
    {Runtime::cuda, 209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no-kernel-image"},
    {Runtime::cuda, 214, "CUDA_ERROR_ECC_UNCORRECTABLE", "memory-error"},
    {Runtime::cuda, 222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "driver-too-old"},
    {Runtime::cuda, 801, "CUDA_ERROR_NOT_SUPPORTED", "unsupported"},
    {Runtime::cuda, 802, "CUDA_ERROR_SYSTEM_NOT_READY", "fabric-not-ready"},
    {Runtime::cuda, 803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "driver-mismatch"},
    {Runtime::cuda, 804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", "compat-unsupported"},
    {Runtime::cuda, 805, "CUDA_ERROR_MPS_CONNECTION_FAILED", "mps-failed"},
    {Runtime::cuda, 806, "CUDA_ERROR_MPS_RPC_FAILURE", "mps-failed"},
    {Runtime::cuda, 807, "CUDA_ERROR_MPS_SERVER_NOT_READY", "mps-failed"},
    {Runtime::cuda, 808, "CUDA_ERROR_MPS_MAX_CLIENTS_REACHED", "mps-failed"},
    {Runtime::cuda, 809, "CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED", "mps-failed"},
    {Runtime::cuda, 999, "CUDA_ERROR_UNKNOWN", "runtime-failed"},
    {Runtime::hip, 0, "hipSuccess", "success"},
    {Runtime::hip, 1, "hipErrorInvalidValue", "invalid-value"},
    {Runtime::hip, 2, "hipErrorOutOfMemory", "out-of-memory"},
    {Runtime::hip, 3, "hipErrorNotInitialized", "not-initialized"},
    {Runtime::hip, 4, "hipErrorDeinitialized", "shutting-down"},
    {Runtime::hip, 35, "hipErrorInsufficientDriver", "driver-too-old"},
    {Runtime::hip, 100, "hipErrorNoDevice", "no-device"},
    {Runtime::hip, 101, "hipErrorInvalidDevice", "invalid-device"},
    {Runtime::hip, 209, "hipErrorNoBinaryForGpu", "no-kernel-image"},
    {Runtime::hip, 214, "hipErrorECCNotCorrectable", "memory-error"},
    {Runtime::hip, 801, "hipErrorNotSupported", "unsupported"},
    {Runtime::hip, 999, "hipErrorUnknown", "runtime-failed"},
    {Runtime::level_zero, 0, "ZE_RESULT_SUCCESS", "success"},
    {Runtime::level_zero, 0x70000001, "ZE_RESULT_ERROR_DEVICE_LOST", "gpu-lost"},
    {Runtime::level_zero, 0x70000002, "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY", "out-of-memory"},
    {Runtime::level_zero, 0x70000003, "ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY", "out-of-memory"},
    {Runtime::level_zero, 0x70000006, "ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET", "gpu-lost"},
    {Runtime::level_zero, 0x70010000, "ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS",
     "device-file-denied"},
    {Runtime::level_zero, 0x70010001, "ZE_RESULT_ERROR_NOT_AVAILABLE", "device-unavailable"},
    {Runtime::level_zero, 0x78000001, "ZE_RESULT_ERROR_UNINITIALIZED", "no-device"},
    {Runtime::level_zero, 0x78000002, "ZE_RESULT_ERROR_UNSUPPORTED_VERSION", "driver-too-old"},
    {Runtime::level_zero, 0x78000003, "ZE_RESULT_ERROR_UNSUPPORTED_FEATURE", "unsupported"},
    {Runtime::level_zero, 0x78000004, "ZE_RESULT_ERROR_INVALID_ARGUMENT", "invalid-value"},
    {Runtime::level_zero, 0x7ffffffe, "ZE_RESULT_ERROR_UNKNOWN", "runtime-failed"},
});

/// Without case, underscores or the vendor's prefix: cudaErrorNoDevice is CUDA_ERROR_NO_DEVICE.
std::string bare_name(std::string_view name) {
  std::string bare = lower(name);
  std::erase(bare, '_');
  const auto prefix = bare.find("error");
  return prefix == std::string::npos ? bare : bare.substr(prefix + 5);
}

}  // namespace

Finding explain_native(Runtime runtime, unsigned code) {
  const std::string number =
      runtime == Runtime::level_zero ? fmt::format("{:#x}", code) : std::to_string(code);
  for (const Native& native : natives) {
    if (native.runtime != runtime || native.number != code) continue;
    const Meaning& meaning = *std::ranges::find(meanings, native.meaning, &Meaning::code);
    return {std::string(meaning.code), code == 0 ? Severity::note : Severity::error,
            meaning.message, meaning.fix,
            fmt::format("{} code {} is {}", title_of(runtime), number, native.name)};
  }
  return {"unknown-error", Severity::error,
          fmt::format("{} code {} is not an error of finding or starting a GPU that gpuseat knows.",
                      title_of(runtime), number),
          fmt::format("Look it up in the {} reference.", title_of(runtime))};
}

Finding explain_native(std::string_view runtime_and_code) {
  const auto parts = split(trim(runtime_and_code), ':');
  if (parts.size() == 2) {
    const std::string name = lower(parts[0]);
    const auto runtime = named<Runtime>(name == "ze" ? "level_zero" : name.c_str());
    const auto number = parse_number<unsigned>(parts[1], parts[1].starts_with("0x") ? 16 : 10);
    if (runtime && runtime != Runtime::sycl && number) return explain_native(*runtime, *number);
    for (const Native& native : natives) {
      if (native.runtime == runtime && bare_name(native.name) == bare_name(parts[1])) {
        return explain_native(native.runtime, native.number);
      }
    }
  }
  throw Error("bad-usage", fmt::format("{} names no known error.", excerpt(runtime_and_code)),
              "Write RUNTIME:CODE, such as cuda:802, hip:100 or level_zero:0x78000001.");
}

bool means_no_device(Runtime runtime, unsigned code) {
  return explain_native(runtime, code).code == "no-device";
}

}  // namespace gpuseat
