/// @file
/// Declares Gpu, which describes one GPU, and the enumerations about GPUs and their runtimes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <gpuseat/cpu_set.hpp>

namespace gpuseat {

/// A Vendor names the maker of a GPU.
enum class Vendor { nvidia, amd, intel };
/// @var Vendor::nvidia
/// The GPU is NVIDIA's. Its runtime is CUDA, and its smi tool is nvidia-smi.
/// @var Vendor::amd
/// The GPU is AMD's. Its runtime is HIP, and its smi tool is rocm-smi.
/// @var Vendor::intel
/// The GPU is Intel's. Its runtime is Level Zero, and its smi tool is xpu-smi.

/// A Runtime names the library through which a program uses its GPUs.
enum class Runtime { cuda, hip, level_zero, sycl };
/// @var Runtime::cuda
/// The runtime is NVIDIA's CUDA.
/// @var Runtime::hip
/// The runtime is AMD's HIP.
/// @var Runtime::level_zero
/// The runtime is Intel's Level Zero.
/// @var Runtime::sycl
/// The runtime is SYCL, whose error codes explain_error() does not know.

/// A Status states whether a runtime can use any GPU.
enum class Status { ok, no_driver, no_device, broken };
/// @var Status::ok
/// The runtime can use at least one GPU.
/// @var Status::no_driver
/// There is no GPU driver to use, as on a login node.
/// @var Status::no_device
/// There is a driver, but the process can use no GPU.
/// @var Status::broken
/// The runtime fails to start. device_count() throws instead of returning this status.

/// A Source states how gpuseat learnt which GPUs a runtime shows.
enum class Source { predicted, asked };
/// @var Source::predicted
/// gpuseat predicted the answer from the kernel's files and the environment variables.
/// @var Source::asked
/// gpuseat queried the real runtime, in a child process.

/// A PartitionKind names the way in which a card is divided into several GPUs.
enum class PartitionKind { mig, amd, tile };
/// @var PartitionKind::mig
/// The partition is a MIG slice of an NVIDIA card.
/// @var PartitionKind::amd
/// The partition is a compute partition of an AMD card.
/// @var PartitionKind::tile
/// The partition is a tile of an Intel card.

/// A Partition identifies the part of a card that a Gpu stands for.
struct Partition {
  /// `kind` names the way in which the card is divided.
  PartitionKind kind = PartitionKind::mig;
  /// `index` is the number of the partition within its card.
  int index = 0;
};

/// A Gpu describes one GPU, or one partition of a card.
/// A string or an optional is empty if its value is unknown.
struct Gpu {
  /// `id` is an opaque name that is unique on the host.
  /// The id is the same under any cgroup, and under any mask such as `CUDA_VISIBLE_DEVICES`.
  std::string id;
  /// `vendor` is the maker of the GPU.
  Vendor vendor = Vendor::nvidia;
  /// `index` is the number that nvidia-smi, rocm-smi or xpu-smi would print for the GPU here.
  std::optional<int> index;
  /// `ordinal` is the runtime's number for the GPU, which `cudaSetDevice` and its like take.
  /// The ordinal is empty if this process cannot use the GPU.
  std::optional<int> ordinal;
  /// `pci` is the PCI address, such as "0000:c1:00.0". Partitions of a card can share it.
  std::string pci;
  /// `partition` identifies the part of the card, and is empty for a whole card.
  std::optional<Partition> partition;
  /// `name` is the product name of the GPU.
  std::string name;
  /// `uuid` is the UUID that the vendor gives the GPU or the partition.
  std::string uuid;
  /// `serial` is the serial number of the board, so the dies and partitions of a board share it.
  std::string serial;
  /// `memory_bytes` is the total size of the GPU's memory.
  std::optional<std::uint64_t> memory_bytes;
  /// `numa` is the NUMA node that is nearest to the GPU.
  std::optional<int> numa;
  /// `near_cpus` holds the CPUs that are local to the GPU.
  CpuSet near_cpus;
  /// `nic` is the name of the network adapter that is nearest to the GPU.
  std::string nic;
  /// `hidden_by` states why the GPU has no ordinal, for example by naming the mask that hides it.
  std::string hidden_by;
  /// `link_width` is the number of lanes of the narrowest PCIe link between the GPU and the host.
  std::optional<int> link_width;
  /// `max_link_width` is the number of PCIe lanes that the card supports.
  std::optional<int> max_link_width;
  /// `device_file` is the GPU's device file, such as "/dev/nvidia3".
  /// The number in that path can differ from `index`.
  std::string device_file;
  /// `architecture` is the compile target of the hardware, such as "sm_90", "gfx90a" or "pvc".
  /// An NVIDIA GPU's is read together with its serial number (see PlanOptions::serials).
  std::string architecture{};
};

}  // namespace gpuseat
