#include "record/record_files.hpp"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "os/timed_files.hpp"

namespace gpuseat {
namespace {

std::string record_file_name(const Record& record) {
  const auto part = [](std::string text) {
    constexpr std::size_t longest = 48;
    std::ranges::replace_if(
        text, [](unsigned char byte) { return byte > 'z' || std::isalnum(byte) == 0; }, '_');
    return text.empty() ? "" : text.substr(0, longest) + ".";
  };
  // Add a random suffix to make the file name unique without a lock. Job ids and pids are not
  // enough, because they repeat across clusters and containers.
  std::uint32_t salt = 0;
  if (::getrandom(&salt, sizeof salt, GRND_NONBLOCK) < 0)
    salt = static_cast<std::uint32_t>(::getpid());
  return fmt::format("{}{}{}rank{}.{}-{:08x}.json", part(record.job), part(record.step),
                     part(record.host), record.rank.value_or(record.local_rank.value_or(0)),
                     record.time.value_or(0), salt);
}

}  // namespace

std::string save_record(const Helpers& helpers, const std::string& folder, const Record& record,
                        std::string path) {
  if (path.empty())
    path = is_stream(folder) ? folder : fmt::format("{}/{}", folder, record_file_name(record));
  const int error =
      is_stream(folder)
          ? write_all(folder == "/dev/stderr" ? STDERR_FILENO : STDOUT_FILENO, record_line(record))
          : write_with_timeout(helpers, path, record_text(record));
  if (error == 0) return path;
  throw Error(
      "record-failed"_code,
      fmt::format("No record can be written in {}: {}.", shell_quote(folder),
                  error == ETIMEDOUT
                      ? "the write did not end within the deadline of " + helpers.timeout_text()
                      : error_text(error)),
      error == EFBIG ? "Raise the limit on the size of files (ulimit -f)."
                     : "Name a folder that has free space, and that every node can write to.");
}

bool is_stream(std::string_view folder) {
  return folder == "-" || folder == "/dev/stdout" || folder == "/dev/stderr";
}

}  // namespace gpuseat
