// The copy benchmarks. They run in a helper process, so that a GPU that hangs can't hang the
// command.
#pragma once

#include <cstdint>
#include <optional>

#include "measure/device.hpp"
#include "os/subprocess.hpp"
#include "record/rules/record.hpp"

namespace gpuseat::bench {

struct CopyJob {
  bool peers = false;
  /// None: each test takes a size that shows its full speed.
  std::vector<std::uint64_t> sizes;
  std::vector<Device> gpus;  ///< each with its ordinal
  /// How long one step may take.
  std::chrono::milliseconds step_timeout;
};

struct CopyResults {
  std::vector<Measurement> results;
  Findings findings;
};

/// One GPU's failure is a finding, and the others are still measured.
CopyResults run_copies(const CopyJob& job, const Helpers& helpers,
                       const std::function<void(std::string_view)>& progress);

/// Adds what the helper that measured the job's GPUs sent, and its hang unless it `ended`.
void collect_results(const Subprocess& child, const CopyJob& job, bool ended, CopyResults& all);

/// In the helper: to, from and within one GPU.
void measure_gpu(const GpuRuntime& runtime, int ordinal, const std::string& pci,
                 const std::vector<std::size_t>& sizes, const Send& send);
/// The helper's side. The task is the vendor, "copy" or "peer", the sizes, and then for one GPU or
/// for each peer: its ordinal, address and CPUs.
void serve_copies(const std::vector<std::string>& task, const Send& send);

}  // namespace gpuseat::bench
