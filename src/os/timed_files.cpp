#include "os/timed_files.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <limits>

#include "os/process.hpp"

namespace gpuseat {
namespace {

/// Stores the file contents that `reader` has sent so far in `texts`, starting at index `first`. A
/// reader sends its files in the order of the paths that it was given.
void store_replies(const Subprocess& reader, std::size_t first, std::vector<FileText>& texts) {
  for (const Message& message : reader.messages()) {
    if (message.kind == "file" && first < texts.size())
      texts[first++] = {message.text("text"), message.number("error").value_or(0)};
  }
}

std::unique_ptr<Subprocess> start_reader(const Helpers& helpers, std::vector<std::string> paths) {
  // A fork is used where it is safe, because every rank starts a reader, and a fork takes a fifth
  // of the time of starting a new program.
  if (is_small_and_single_threaded())
    return std::make_unique<Subprocess>(
        helpers, [&paths](const Send& send) { serve_reads(paths, send); }, Forked());
  paths.insert(paths.begin(), "read");
  return helpers.start(paths);
}

/// Reads `paths` in helper processes, and returns one result for each path. Returns nullopt if the
/// main helper crashed or reported an error.
std::optional<std::vector<FileText>> read_by_helpers(const Helpers& helpers,
                                                     const std::vector<std::string>& paths) {
  std::vector<FileText> texts(paths.size(), {{}, ETIMEDOUT});
  const auto all = start_reader(helpers, paths);
  all->wait(Clock::now() + (helpers.deadline - Clock::now()) / 4);
  store_replies(*all, 0, texts);

  // If the first helper is stuck on one file, each later file is read by a separate helper.
  std::map<std::size_t, std::unique_ptr<Subprocess>> singles;
  for (std::size_t at = 1; at < texts.size() && !all->crash(); ++at) {
    if (texts[at - 1].error == ETIMEDOUT) singles[at] = start_reader(helpers, {paths[at]});
  }
  all->wait(helpers.deadline);
  if (all->crash() || all->find("error") != nullptr) return std::nullopt;
  store_replies(*all, 0, texts);
  for (const auto& [at, single] : singles) {
    single->wait(all->finished() ? Clock::now() : helpers.deadline);
    store_replies(*single, at, texts);
  }
  return texts;
}

int write_with_folder(const std::string& path, std::string_view text) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), error);
  return error ? error.value() : write_atomically(path, text);
}

}  // namespace

Files read_with_timeout(Files files, const Helpers& helpers,
                        const std::vector<std::string>& paths) {
  if (paths.empty()) return files;
  std::vector<std::string> full_paths;
  for (const std::string& path : paths) full_paths.push_back(files.root() + path);
  try {
    auto texts = read_by_helpers(helpers, full_paths);
    for (std::size_t at = 0; texts && at < paths.size(); ++at)
      files.remember(paths[at], std::move((*texts)[at]));
  } catch (const Error&) {
    // No helper could be started, as at a limit on processes. `files` will then read each file
    // directly, with no timeout.
  }
  return files;
}

int write_with_timeout(const Helpers& helpers, const std::string& path, std::string_view text) {
  try {
    const auto writer = helpers.start({"write", path}, text);
    if (!writer->wait(helpers.deadline)) return ETIMEDOUT;
    if (const Message* reply = writer->find("written")) return reply->number("error").value_or(0);
  } catch (const Error&) {
    // No helper could be started, as at a limit on processes, so the file is written directly.
  }
  return write_with_folder(path, text);
}

void serve_reads(const std::vector<std::string>& paths, const Send& send) {
  for (const std::string& path : paths) {
    const FileText file = read_file(path, limits::kernel_file_bytes);
    send(Message{"file"}.set("text", file.text).set("error", file.error));
  }
}

void serve_write(const std::string& path, const Send& send) {
  const FileText input = read_to_end(STDIN_FILENO, std::numeric_limits<std::size_t>::max());
  send(Message{"written"}.set(
      "error", input.error != 0 ? input.error : write_with_folder(path, input.text)));
}

}  // namespace gpuseat
