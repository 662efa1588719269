#include "audit/sources.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "os/files.hpp"

namespace gpuseat {
namespace {

namespace fs = std::filesystem;

/// Nothing for a file that is no concern of the audit's, such as its own page.
std::optional<bool> must_hold_records(const std::string& name) {
  const std::size_t dot = name.rfind('.');
  const std::string ending = dot == std::string::npos ? "" : lower(name.substr(dot)) + " ";
  if (ending.empty()) return std::nullopt;
  if (contains(".json .jsonl .ndjson .gz .tgz .tar .zip .xz .zst .bz2 ", ending)) return true;
  // PBS calls a job's output NAME.o1234.
  const bool batch_output = ending.size() > 3 && contains("oe", ending.substr(1, 1)) &&
                            parse_number<std::uint64_t>(trim(ending.substr(2)));
  return batch_output || contains(".log .out .err .txt ", ending) ? std::optional(false)
                                                                  : std::nullopt;
}

class FolderSearch {
 public:
  FolderSearch(std::vector<RecordFile>& sources, Findings& omissions)
      : sources_(sources), omissions_(omissions) {}

  void search(const fs::path& folder) {
    if (!searched_.insert(real_path(folder)).second) return;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error))
      look_at(*entry);
    if (error) omit(folder, error.message());
  }

 private:
  void look_at(const fs::directory_entry& entry) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.')) return;
    std::error_code error;
    if (entry.is_directory(error)) return search(entry.path());
    if (error) return omit(entry.path(), error.message());
    const auto required = must_hold_records(name);
    if (!required) return;
    if (!entry.is_regular_file(error)) return omit(entry.path(), "it is not a plain file");
    sources_.push_back({entry.path(), *required});
  }

  void omit(const fs::path& path, const std::string& why) {
    omissions_.push_back(
        left_out(shell_word(path.string()),
                 {"bad-record"_code, Severity::warning, fmt::format("It can't be read: {}.", why),
                  "Check its permissions, and where it leads if it is a link."}));
  }

  std::vector<RecordFile>& sources_;
  Findings& omissions_;
  std::set<std::string> searched_;
};

}  // namespace

Finding left_out(std::string_view what, const Finding& cause) {
  return {cause.code, Severity::warning, fmt::format("{} is left out. {}", what, cause.message),
          cause.fix};
}

std::vector<RecordFile> find_sources(const std::vector<std::string>& operands,
                                     Findings& omissions) {
  std::vector<RecordFile> sources;
  FolderSearch folders(sources, omissions);
  for (const std::string& operand : operands) {
    std::error_code error;
    const fs::file_status status = operand == "-" ? fs::file_status() : fs::status(operand, error);
    if (error) {
      throw usage_error(fmt::format("{} can't be read: {}.", shell_word(operand), error.message()),
                        "Name the folder of: gpuseat run --record DIR, or gpuseat check DIR");
    }
    if (!fs::is_directory(status)) {
      sources.push_back({operand, true, fs::is_regular_file(status)});
    } else if (fs::is_empty(operand, error)) {
      omissions.push_back({"bad-record"_code, Severity::warning,
                           shell_word(operand) + " holds no record.",
                           "Name the folder of: gpuseat run --record DIR, or gpuseat check DIR"});
    } else {
      folders.search(operand);
    }
  }
  std::ranges::sort(sources, {}, &RecordFile::path);
  return sources;
}

}  // namespace gpuseat
