#include "lease/reports/who_reports.hpp"

#include "base/table.hpp"
#include "lease/rules/leasing.hpp"
#include "model/json.hpp"

namespace gpuseat {
namespace {

std::string memory_bar(const GpuUse& use) {
  constexpr std::uint64_t length = 10;
  const std::uint64_t total = use.gpu.memory_bytes.value_or(0);
  if (!use.free_bytes || total == 0) return "";
  const std::uint64_t filled =
      ((total - std::min(total, *use.free_bytes)) * length + total / 2) / total;
  return fmt::format("[{}{}]", std::string(filled, '#'), std::string(length - filled, '.'));
}

std::string age_of(const LeaseInfo& info, std::int64_t now) {
  return info.since ? duration_text(std::chrono::milliseconds(now - *info.since)) : "";
}

std::string terms_of(const GpuUser& user, std::int64_t now) {
  const LeaseInfo& info = user.info;
  const std::string uses = user.used_bytes > info.memory_bytes.value_or(0)
                               ? ", uses " + gib_text(user.used_bytes.value_or(0))
                               : "";
  if (!user.leased) return "none" + uses;
  return (info.memory_bytes ? gib_text(*info.memory_bytes) + " GiB" + uses : "whole") +
         (info.until ? fmt::format(", {} left",
                                   duration_text(std::chrono::milliseconds(*info.until - now)))
                     : "");
}

std::string cut_to(const std::string& text, std::size_t room) {
  std::string shown = printable(text);
  if (columns_of(shown) <= room) return shown;
  while (columns_of(shown) + 3 > room || printable(shown) != shown) shown.pop_back();
  return shown + "...";
}

/// Renders `table` with `notes` as its last column. The notes are truncated to the width that the
/// other columns leave. If that is too narrow, they wrap into a separate block below the table.
std::string with_notes(Table table, const std::vector<std::string>& notes,
                       const Terminal& terminal) {
  constexpr std::size_t least_room = 24;
  const std::string bare = table.text({});
  std::size_t used = 0;
  for (const auto line : split(bare, '\n')) used = std::max(used, columns_of(line) + 2);
  const std::size_t room = terminal.width >= used + least_room
                               ? terminal.width - used
                               : std::max(terminal.width, least_room) - 8;
  for (std::size_t row = 0; row < notes.size(); ++row)
    table.set_last(row, cut_to(notes[row], room));
  return table.text(terminal);
}

std::string queue_text(const std::vector<LeaseInfo>& queue, std::int64_t now,
                       const Terminal& terminal) {
  constexpr std::size_t most_rows = 10;
  Table table({{"Queue", true},
               {"GPUs", true},
               {"GiB", true},
               {"User"},
               {"PID", true},
               {"Program"},
               {"Waited", true},
               {"Note"}},
              1);
  std::vector<std::string> notes;
  for (std::size_t at = 0; at < std::min(queue.size(), most_rows); ++at) {
    const LeaseInfo& job = queue[at];
    table.add({std::to_string(at + 1), std::to_string(job.gpu_count),
               job.memory_bytes ? gib_text(*job.memory_bytes) : "", job.user, number_text(job.pid),
               cut_to(job.program, 20), age_of(job, now)});
    notes.push_back(job.note);
  }
  return with_notes(table, notes, terminal) +
         (queue.size() > most_rows ? fmt::format("and {} more\n", queue.size() - most_rows) : "");
}

}  // namespace

std::string who_text(const std::vector<GpuUse>& gpus, const std::vector<LeaseInfo>& queue,
                     std::int64_t now, const Terminal& terminal) {
  if (gpus.empty()) return "No GPU was found.\n";
  Table table({{"GPU"},
               {"Memory"},
               {"Free GiB", true},
               {"User"},
               {"PID", true},
               {"Program"},
               {"Age", true},
               {"Lease"},
               {"Note"}},
              1);
  std::size_t free = 0;
  std::vector<std::string> notes;
  for (const GpuUse& use : gpus) {
    std::vector<std::string> cells{smi_label(use.gpu), memory_bar(use),
                                   use.free_bytes ? gib_text(*use.free_bytes) : ""};
    if (use.users.empty()) {
      const bool usable = use.gpu.hidden_by.empty() && is_healthy(use.gpu);
      const bool idle = usable && has_room(use, std::nullopt);
      free += idle ? 1 : 0;
      cells.emplace_back(idle ? "(free)" : usable ? "(unseen)" : "(unusable)");
      notes.emplace_back();
      table.add(cells, idle ? Tone::good : Tone::caution);
    }
    for (const GpuUser& user : use.users) {
      const LeaseInfo& info = user.info;
      cells.insert(cells.end(), {info.user, number_text(info.pid), cut_to(info.program, 20),
                                 age_of(info, now), terms_of(user, now)});
      notes.push_back(info.note);
      table.add(cells, user.leased ? Tone::plain : Tone::caution);
      cells = {cells.front(), " ", " "};
    }
  }
  return with_notes(table, notes, terminal) + "\n" +
         (queue.empty() ? "" : queue_text(queue, now, terminal) + "\n") +
         fmt::format("{} of {} free; {} waiting.\n", free, counted(gpus.size(), "GPU"),
                     counted(queue.size(), "job"));
}

std::string who_document(const std::vector<GpuUse>& gpus, const std::vector<LeaseInfo>& queue,
                         const Findings& findings) {
  Json body{{"gpus", Json::array()}, {"waiting", json_of(queue)}};
  for (Json& job : body["waiting"]) {
    job.erase("choosing");
    job["declared_bytes"] = job["memory_bytes"];
  }
  for (const GpuUse& use : gpus) {
    Json gpu = json_of<Gpu>(use.gpu);
    gpu["free_bytes"] = json_of(use.free_bytes);
    gpu["users"] = Json::array();
    for (const GpuUser& user : use.users) {
      Json& row = gpu["users"].emplace_back(json_of(user.info));
      row.erase("among");
      row.erase("choosing");
      row["leased"] = user.leased;
      row["declared_bytes"] = json_of(user.info.memory_bytes);
      row["memory_bytes"] = json_of(user.used_bytes);
    }
    body["gpus"].push_back(gpu);
  }
  return document(body, findings);
}

}  // namespace gpuseat
