// Whatever can hang, crash, print or start a GPU runtime runs in a helper: the gpuseat program,
// started afresh. A fork serves only for reading files, since the caller may have threads or have
// started CUDA.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/non_copyable.hpp"
#include "os/files.hpp"
#include "os/protocol.hpp"

namespace gpuseat {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

/// The first argument of a helper process.
inline constexpr const char* helper_flag = "--internal-helper";

struct Helpers;
using Task = std::function<void(const Send&)>;
struct Forked {};

/// The helper's half: does the task, sends "done", and ends the process without running any
/// library's exit handler.
[[noreturn]] void serve_parent(const Task& task);

class Subprocess : NonCopyable {
 public:
  /// `input` is its standard input. Throws if the program can't be started.
  Subprocess(const Helpers& helpers, const std::vector<std::string>& task, std::string_view input);
  /// Does the task in a fork of this process, which must have one thread.
  Subprocess(const Helpers& helpers, const Task& task, Forked tag);
  /// Kills it, with whatever it started.
  ~Subprocess();

  /// Kills it now, and keeps what it has said.
  void stop() const;
  /// Reads until it has finished or ended, and says whether it has.
  bool wait(Deadline deadline);
  [[nodiscard]] const std::vector<Message>& messages() const { return messages_; }
  /// Null if there is none of that kind.
  [[nodiscard]] const Message* find(std::string_view kind) const;
  /// It said all that it had to say.
  [[nodiscard]] bool finished() const { return find("done") != nullptr; }
  /// How it ended without finishing, such as "signal 11 (Segmentation fault)".
  [[nodiscard]] const std::optional<std::string>& crash() const { return crash_; }

 private:
  /// `start` sets the pid, and gives errno or 0.
  Subprocess(const Helpers& helpers, const std::function<int(int output)>& start);
  /// Whether anything came.
  bool read_some(int timeout_ms);
  void check_exit();

  Deadline last_moment_;
  int pid_ = -1;
  Descriptor output_;
  std::string pending_;
  std::vector<Message> messages_;
  std::optional<std::string> crash_;
};

/// Starts a helper that is to outlive the call, with `socket` as its input and output. It must
/// fork, and end the first process. Throws if it can't be started.
void start_detached(const Helpers& helpers, const std::string& task, int socket);

/// That helper's half. It leaves the job's session, so that Ctrl-C and Ctrl-Z pass it by, and is no
/// child of the program's.
void detach(const char* name);
/// Puts /dev/null there.
void silence(int descriptor);

/// Starts the helpers of one command or call, all under one deadline.
struct Helpers {
  std::string program;
  Environment environment;
  std::chrono::milliseconds timeout;
  Deadline began = Clock::now();
  /// A little short of the allowance, so that the answer itself comes within it.
  Deadline deadline = began + timeout - timeout / 20;

  [[nodiscard]] std::unique_ptr<Subprocess> start(const std::vector<std::string>& task,
                                                  std::string_view input = {}) const {
    return std::make_unique<Subprocess>(*this, task, input);
  }
  /// For a stage that must leave time for later ones: it ends once `percent` of the allowance is
  /// gone.
  [[nodiscard]] Helpers until(int percent) const {
    Helpers sooner = *this;
    sooner.deadline = std::min(deadline, began + timeout * percent / 100);
    return sooner;
  }
  /// With the whole allowance again, from now.
  [[nodiscard]] Helpers restarted() const { return {program, environment, timeout}; }
  [[nodiscard]] std::string timeout_text() const { return seconds_text(timeout); }
};

}  // namespace gpuseat
