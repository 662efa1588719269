#include "cli/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

#include "base/non_copyable.hpp"
#include "os/files.hpp"

namespace gpuseat::cli {
namespace {

Terminal terminal_of(int descriptor, const Environment& environment) {
  Terminal terminal;
  winsize size{};
  if (::ioctl(descriptor, TIOCGWINSZ, &size) != 0) return terminal;
  // Treat a terminal of zero width under Open MPI as a file. Open MPI connects each rank to such a
  // terminal even when the job's output is redirected to a file.
  if (size.ws_col == 0 && environment.has("OMPI_COMM_WORLD_RANK")) return terminal;
  constexpr std::size_t usual_width = 80;
  terminal.width =
      size.ws_col > 0 ? size.ws_col
                      : parse_number<std::size_t>(environment.get("COLUMNS")).value_or(usual_width);
  terminal.colour = environment.get("NO_COLOR").empty() && environment.get("TERM") != "dumb";
  return terminal;
}

/// An IgnoredSignal ignores a signal while the object exists. It then restores the previous action,
/// because a program that gpuseat execs would inherit SIG_IGN.
class IgnoredSignal : NonCopyable {
 public:
  explicit IgnoredSignal(int number) : number_(number) {
    struct sigaction ignore {};
    ignore.sa_handler = SIG_IGN;
    ::sigaction(number_, &ignore, &before_);
  }
  ~IgnoredSignal() { ::sigaction(number_, &before_, nullptr); }

 private:
  int number_;
  struct sigaction before_ {};
};

}  // namespace

Error unwritable(const std::string& path, int error) {
  return {"bad-output"_code,
          fmt::format("{} can't be written: {}.", shell_quote(path), error_text(error)),
          "Name a file in a folder that you can write to."};
}

Console::Console(const Environment& environment)
    : out_(terminal_of(STDOUT_FILENO, environment)),
      error_(terminal_of(STDERR_FILENO, environment)),
      shows_progress_(::isatty(STDERR_FILENO) != 0 && environment.get("TERM") != "dumb") {}

void Console::print(std::string_view text) {
  if (const int error = write_all(STDOUT_FILENO, text); error != 0) {
    throw Error("bad-output"_code,
                fmt::format("Standard output can't be written: {}.", error_text(error)),
                "Redirect the output to a writable file on a disk with free space.");
  }
}

void Console::report(const Finding& finding, std::string_view prefix) const {
  // Writing a message must not kill the rank if standard error is a closed pipe, or a file that has
  // reached `ulimit -f`.
  const IgnoredSignal no_reader(SIGPIPE);
  const IgnoredSignal no_room(SIGXFSZ);
  write_all(STDERR_FILENO, finding_lines(finding, prefix, error_));
}

void Console::progress(std::string_view text) const {
  if (shows_progress_)
    write_all(STDERR_FILENO, "\r" + escaped(text).substr(0, error_.width - 1) + "\x1b[K");
}

}  // namespace gpuseat::cli
