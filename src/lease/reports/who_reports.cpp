#include "lease/reports/who_reports.hpp"

#include "base/table.hpp"
#include "lease/rules/candidates.hpp"
#include "lease/rules/occupancy.hpp"
#include "model/json.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

/// Returns "leased", "used", "unusable", "unseen", "kept" or "free". docs/sharing.md defines them.
std::string state_of(const GpuUse& use, const std::vector<LeaseInfo>& queue) {
  if (std::ranges::any_of(use.users, &GpuUser::leased)) return "leased";
  if (!use.users.empty()) return "used";
  if (!use.gpu.hidden_by.empty() || !is_healthy(use.gpu)) return "unusable";
  if (!has_room(use, std::nullopt)) return "unseen";
  return first_waiter_for(use.gpu, queue) != nullptr ? "kept" : "free";
}

/// Returns since when a leased GPU has been idle, as the holder that has watched it longest says.
std::optional<std::int64_t> idle_since(const GpuUse& use) {
  std::optional<std::int64_t> since;
  for (const GpuUser& user : use.users) {
    for (const IdleGpu& idle : user.info.idle) {
      if (idle.gpu_id == use.gpu.id) since = std::min(idle.since, since.value_or(idle.since));
    }
  }
  return use.busy_percent > 0 ? std::nullopt : since;
}

std::string time_between(std::optional<std::int64_t> from, std::optional<std::int64_t> to) {
  return from && to ? duration_text(std::chrono::milliseconds(*to - *from)) : "";
}

std::string state_text(const GpuUse& use, const WhoReport& report) {
  const std::string state = state_of(use, report.queue);
  if (const auto since = idle_since(use)) return "leased, idle " + time_between(since, report.now);
  if (state == "kept")
    return fmt::format("kept for job {}",
                       first_waiter_for(use.gpu, report.queue) - report.queue.data() + 1);
  return state == "used" ? "used, no lease" : state == "unseen" ? "used (unseen)" : state;
}

std::string memory_bar(const GpuUse& use) {
  constexpr std::uint64_t length = 10;
  const std::uint64_t total = use.gpu.memory_bytes.value_or(0);
  if (!use.free_bytes || total == 0) return "";
  const std::uint64_t filled = (bytes_left(total, *use.free_bytes) * length + total / 2) / total;
  return fmt::format("[{}{}]", std::string(filled, '#'), std::string(length - filled, '.'));
}

bool exceeds_lease(const GpuUser& user) {
  return user.leased && user.info.memory_bytes && user.used_bytes > user.info.memory_bytes;
}

std::string terms_of(const GpuUser& user, std::int64_t now) {
  const LeaseInfo& info = user.info;
  if (!user.leased_elsewhere.empty())
    return "only GPU " + join(user.leased_elsewhere, ",", smi_label);
  if (!user.leased) return "none";
  return (info.memory_bytes ? gib_text(*info.memory_bytes) + " GiB" : "whole") +
         (exceeds_lease(user) ? ", exceeded" : "") +
         (info.until ? fmt::format(", {} left", time_between(now, info.until)) : "");
}

std::string cut_to(const std::string& text, std::size_t room) {
  std::string shown = printable(text);
  if (columns_of(shown) <= room) return shown;
  while (columns_of(shown) + 3 > room || printable(shown) != shown) shown.pop_back();
  return shown + "...";
}

/// Returns `command` with only the file name of each absolute path, if it is wider than `room`.
std::string without_folders(const std::string& command, std::size_t room) {
  if (command.size() <= room) return command;
  return join(split(command, ' '), " ", [](std::string_view word) {
    return word.starts_with('/') && !word.ends_with('/') ? file_name_of(word) : word;
  });
}

/// Returns the GPUs that a waiting job would accept, or nothing if it would accept any.
std::string accepted_gpus(const LeaseInfo& job, const std::vector<GpuUse>& uses) {
  auto gpus = gpus_in(uses);
  if (std::erase_if(gpus, [&](const Device& gpu) { return !is_wanted_by(gpu, job); }) == 0)
    return "";
  return cut_to(join(gpus, ",", smi_label), 15);
}

/// Returns a model's name without the words that are the same for many, such as the maker's.
std::string short_model(const Device& gpu) {
  const std::string maker = lower(title_of(gpu.vendor));
  auto words = split(gpu.name, ' ');
  std::erase_if(words, [&](std::string_view word) {
    return lower(word).starts_with(maker) || is_one_of(word, {"GeForce", "Instinct", "Radeon"});
  });
  return join(words, " ");
}

/// Returns the widest line of `table` as it is now, with the gap before a further column.
std::size_t width_of(const Table& table) {
  const std::string text = table.text({});
  std::size_t width = 0;
  for (const auto line : split(text, '\n')) width = std::max(width, columns_of(line) + 2);
  return width;
}

std::string gpus_text(const WhoReport& report, const Terminal& terminal) {
  const auto table_with = [&](std::size_t model_room) {
    Table table({{"GPU"}, {"Model"}, {"Busy", true}, {"Memory"}, {"Free GiB", true}, {"State"}}, 1);
    for (const GpuUse& use : report.gpus) {
      const std::string state = state_of(use, report.queue);
      const bool usual = state == "kept" || (state == "leased" && !idle_since(use));
      table.add({smi_label(use.gpu), model_room > 0 ? cut_to(short_model(use.gpu), model_room) : "",
                 use.busy_percent ? fmt::format("{}%", *use.busy_percent) : "", memory_bar(use),
                 use.free_bytes ? gib_text(*use.free_bytes) : "", state_text(use, report)},
                state == "free" ? Tone::good
                : usual         ? Tone::plain
                                : Tone::caution);
    }
    return table;
  };
  constexpr std::size_t least_room = 10;
  return table_with(
             std::max<std::size_t>(bytes_left(terminal.width, width_of(table_with(0))), least_room))
      .text(terminal);
}

/// A JobTable lists jobs. Its last column has each job's command, and below that the job's note.
class JobTable {
 public:
  explicit JobTable(std::vector<Table::Column> columns) : table_(std::move(columns), 1) {}

  void add(const std::vector<std::string>& cells, const LeaseInfo& job, Tone tone) {
    table_.add(cells, tone);
    last_cells_.push_back(job.command.empty() ? job.program : job.command);
    if (job.note.empty()) return;
    table_.add(std::vector<std::string>(cells.size(), Table::blank), Tone::faint);
    last_cells_.push_back("# " + job.note);
  }

  /// Returns the table and an empty line, or nothing if it has no rows. The last column is cut to
  /// the width that the others leave. If that is too narrow, it continues in a block of its own.
  std::string text(const Terminal& terminal) {
    constexpr std::size_t least_room = 16;
    const std::size_t used = width_of(table_);
    const std::size_t room = terminal.width >= used + least_room
                                 ? terminal.width - used
                                 : std::max(terminal.width, 2 * least_room) - 8;
    for (std::size_t row = 0; row < last_cells_.size(); ++row)
      table_.set_last(row, cut_to(without_folders(last_cells_[row], room), room));
    return last_cells_.empty() ? "" : table_.text(terminal) + "\n";
  }

 private:
  Table table_;
  std::vector<std::string> last_cells_;
};

std::string users_table(const WhoReport& report, const Terminal& terminal) {
  JobTable table(
      {{"GPU"}, {"User"}, {"PID", true}, {"GiB", true}, {"Age", true}, {"Lease"}, {"Command"}});
  for (const GpuUse& use : report.gpus) {
    for (const GpuUser& user : use.users) {
      const LeaseInfo& info = user.info;
      table.add({smi_label(use.gpu), info.user, number_text(info.pid),
                 user.used_bytes > 0 ? gib_text(user.used_bytes.value_or(0)) : "",
                 time_between(info.since, report.now), terms_of(user, report.now)},
                info,
                !user.leased_elsewhere.empty()        ? Tone::bad
                : user.leased && !exceeds_lease(user) ? Tone::plain
                                                      : Tone::caution);
    }
  }
  return table.text(terminal);
}

std::string queue_table(const WhoReport& report, const Terminal& terminal) {
  constexpr std::size_t most_rows = 10;
  const auto& queue = report.queue;
  JobTable table({{"Job", true},
                  {"User"},
                  {"PID", true},
                  {"GPUs", true},
                  {"Among"},
                  {"GiB", true},
                  {"Waited", true},
                  {"Command"}});
  for (std::size_t at = 0; at < std::min(queue.size(), most_rows); ++at) {
    const LeaseInfo& job = queue[at];
    table.add(
        {std::to_string(at + 1), job.user, number_text(job.pid), std::to_string(job.gpu_count),
         accepted_gpus(job, report.gpus), job.memory_bytes ? gib_text(*job.memory_bytes) : "",
         time_between(job.since, report.now)},
        job, Tone::plain);
  }
  std::string text = table.text(terminal);
  if (queue.size() > most_rows)
    text.insert(text.size() - 1, fmt::format("and {} more\n", queue.size() - most_rows));
  return text;
}

/// Returns a job's keys in the JSON output, which lack those that only jobs exchange.
Json job_json(const LeaseInfo& job) {
  Json json = json_of(job);
  for (const char* key : {"choosing", "start_time", "idle"}) json.erase(key);
  json["declared_bytes"] = json_of(job.memory_bytes);
  json["command"] = json_of(job.command);
  return json;
}

}  // namespace

std::string who_text(const WhoReport& report, const Terminal& terminal) {
  if (report.gpus.empty()) return "No GPU was found.\n";
  const auto count = [&](std::string_view state) {
    return std::ranges::count_if(
        report.gpus, [&](const GpuUse& use) { return state_of(use, report.queue) == state; });
  };
  return gpus_text(report, terminal) + "\n" + users_table(report, terminal) +
         queue_table(report, terminal) +
         fmt::format("{} of {} free{}; {} waiting.\n", count("free"),
                     counted(report.gpus.size(), "GPU"),
                     count("kept") > 0 ? fmt::format(", {} kept for the queue", count("kept")) : "",
                     counted(report.queue.size(), "job"));
}

std::string who_document(const WhoReport& report) {
  Json body{{"gpus", Json::array()}, {"waiting", Json::array()}};
  for (const LeaseInfo& job : report.queue) body["waiting"].push_back(job_json(job));
  for (const GpuUse& use : report.gpus) {
    Json gpu = json_of<Gpu>(use.gpu);
    gpu["free_bytes"] = json_of(use.free_bytes);
    gpu["busy_percent"] = json_of(use.busy_percent);
    gpu["state"] = state_of(use, report.queue);
    gpu["idle_since"] = json_of(idle_since(use));
    gpu["users"] = Json::array();
    for (const GpuUser& user : use.users) {
      Json& row = gpu["users"].emplace_back(job_json(user.info));
      row.erase("among");
      row["leased"] = user.leased;
      row["memory_bytes"] = json_of(user.used_bytes);
      row["leased_elsewhere"] = Json::array();
      for (const Gpu& other : user.leased_elsewhere) row["leased_elsewhere"].push_back(other.id);
    }
    body["gpus"].push_back(gpu);
  }
  return document(body, report.findings);
}

}  // namespace gpuseat
