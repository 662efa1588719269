#include "audit/contexts.hpp"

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

std::vector<Record> settle_contexts(std::vector<Holder> holders) {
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
