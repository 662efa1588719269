#include "observe/rules/contexts.hpp"

#include <algorithm>
#include <tuple>

namespace gpuseat {
namespace {

bool are_colleagues(const Record& left, const Record& right) {
  return left.job == right.job && left.step == right.step && left.launch == right.launch &&
         left.local_rank != right.local_rank;
}

/// Where it keeps the most memory; among equals, the GPU that the fewest other ranks touch.
std::string main_gpu(const Holder& holder, const std::vector<Holder>& holders) {
  const auto merit = [&](const HeldGpu& held) {
    const auto others = std::ranges::count_if(holders, [&](const Holder& other) {
      return are_colleagues(holder.record, other.record) &&
             std::ranges::any_of(
                 other.held, [&](const HeldGpu& theirs) { return theirs.gpu.id == held.gpu.id; });
    });
    return std::tuple(held.memory_bytes, -others);
  };
  return std::ranges::max_element(holder.held, {}, merit)->gpu.id;
}

}  // namespace

void join_parents_to_workers(std::vector<Holder>& holders) {
  for (Holder& parent : holders) {
    Record& own = parent.record;
    const Record* worker = nullptr;
    for (const Holder& child : holders) {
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

void note_others_gpus(std::vector<Record>& records, const std::vector<std::string>& leased) {
  for (Record& record : records) {
    if (!record.env.contains("GPUSEAT_SEAT_LEASE")) record.taken = leased;
    for (const Record& other : records) {
      if (&other == &record || are_colleagues(record, other)) continue;
      for (const Gpu& gpu : other.gpus) record.taken.push_back(gpu.id);
    }
  }
}

std::vector<Record> assign_contexts(std::vector<Holder> holders) {
  std::vector<std::string> main;
  main.reserve(holders.size());
  for (const Holder& holder : holders) main.push_back(main_gpu(holder, holders));
  std::vector<Record> records;
  for (std::size_t own = 0; own < holders.size(); ++own) {
    Record& record = records.emplace_back(holders[own].record);
    record.gpus.clear();
    for (HeldGpu& held : holders[own].held) {
      bool anothers = false;
      for (std::size_t other = 0; other < holders.size(); ++other) {
        anothers = anothers ||
                   (main[other] == held.gpu.id && are_colleagues(record, holders[other].record));
      }
      const auto seen = std::ranges::find(record.visible, held.gpu.id, &Gpu::id);
      held.gpu.ordinal = seen != record.visible.end() ? seen->ordinal : std::nullopt;
      if (anothers && held.gpu.id != main[own]) {
        record.stray.push_back(held.gpu.id);
      } else {
        record.gpus.push_back(held.gpu);
      }
    }
  }
  return records;
}

}  // namespace gpuseat
