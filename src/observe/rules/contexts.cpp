#include "observe/rules/contexts.hpp"

#include <algorithm>
#include <tuple>

namespace gpuseat {
namespace {

/// Returns whether two records belong to different ranks of the same launch.
bool are_ranks_of_one_launch(const Record& left, const Record& right) {
  return left.job == right.job && left.step == right.step && left.launch == right.launch &&
         left.local_rank != right.local_rank;
}

/// Returns the id of the GPU on which `process` has allocated the most memory. In a tie, picks the
/// GPU on which the fewest other ranks of its job have a context.
std::string main_gpu(const GpuProcess& process, const std::vector<GpuProcess>& processes) {
  const auto score = [&](const HeldGpu& held) {
    const auto others = std::ranges::count_if(processes, [&](const GpuProcess& other) {
      return are_ranks_of_one_launch(process.record, other.record) &&
             std::ranges::any_of(
                 other.held, [&](const HeldGpu& theirs) { return theirs.gpu.id == held.gpu.id; });
    });
    return std::tuple(held.memory_bytes, -others);
  };
  return std::ranges::max_element(process.held, {}, score)->gpu.id;
}

}  // namespace

void join_parents_to_workers(std::vector<GpuProcess>& processes) {
  for (GpuProcess& parent : processes) {
    Record& own = parent.record;
    const Record* worker = nullptr;
    for (const GpuProcess& child : processes) {
      if (child.parent != own.pid || own.local_size != 1) continue;
      if (worker == nullptr || child.record.local_rank < worker->local_rank) worker = &child.record;
    }
    if (worker == nullptr || !(worker->local_rank > 0)) continue;
    own.job = worker->job;
    own.step = worker->step;
    own.launch = worker->launch;
    own.launcher = worker->launcher;
    own.size = worker->size;
    own.local_size = worker->local_size;
    own.rank =
        worker->rank ? std::optional(*worker->rank - worker->local_rank.value_or(0)) : std::nullopt;
  }
}

void mark_other_jobs_gpus(std::vector<Record>& records, const std::vector<std::string>& leased) {
  for (Record& record : records) {
    if (!record.env.contains("GPUSEAT_SEAT_LEASE")) record.taken = leased;
    for (const Record& other : records) {
      if (&other == &record || are_ranks_of_one_launch(record, other)) continue;
      for (const Gpu& gpu : other.gpus) record.taken.push_back(gpu.id);
    }
  }
}

std::vector<Record> assign_contexts(std::vector<GpuProcess> processes) {
  for (GpuProcess& process : processes) process.main_gpu = main_gpu(process, processes);
  std::vector<Record> records;
  for (GpuProcess& process : processes) {
    Record& record = records.emplace_back(process.record);
    record.gpus.clear();
    for (HeldGpu& held : process.held) {
      const bool is_main_gpu_of_peer = std::ranges::any_of(processes, [&](const GpuProcess& other) {
        return other.main_gpu == held.gpu.id && are_ranks_of_one_launch(record, other.record);
      });
      const auto seen = std::ranges::find(record.visible, held.gpu.id, &Gpu::id);
      held.gpu.ordinal = seen != record.visible.end() ? seen->ordinal : std::nullopt;
      if (is_main_gpu_of_peer && held.gpu.id != process.main_gpu) {
        record.stray.push_back(held.gpu.id);
      } else {
        record.gpus.push_back(held.gpu);
      }
    }
  }
  return records;
}

}  // namespace gpuseat
