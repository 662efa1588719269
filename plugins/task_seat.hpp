// The Slurm and Flux plugins share this code, which seats a task from inside the task's process,
// just before the launcher executes the task's program.
//
// A plugin makes no placement decisions. It starts the gpuseat program, which chooses GPUs and CPUs
// as `gpuseat run` would, and writes these NUL-separated entries to descriptor 3:
//
//   observe TEXT    set NAME=VALUE    unset NAME    cpus N...    memory MODE NODE...    end
//
// With an "observe" entry, the task's process forks. The child goes on to become the task's
// program, and the parent becomes gpuseat, which observes it.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#ifndef GPUSEAT_BIN_FROM_PLUGIN
#define GPUSEAT_BIN_FROM_PLUGIN "../../bin"
#endif

// Hidden symbols can't be confused with those of another plugin in the launcher's process.
#pragma GCC visibility push(hidden)
namespace gpuseat::plugin {

using Words = std::vector<std::string>;

/// A SeatRequest describes a task, and how the user and the administrator want it seated.
struct SeatRequest {
  /// `program` is the path of gpuseat. If it is empty, the one installed with the plugin is used.
  std::string program;
  /// `flags` holds flags of `gpuseat run`, separated by spaces.
  std::string flags;
  Words command;
  /// `variables` holds the task's environment, as NAME=VALUE.
  Words variables;
  /// `seconds` is how long the task waits for gpuseat.
  long seconds;
  /// `program_setting` tells where an administrator sets `program`.
  std::string program_setting;
  /// `opt_out` is the command that turns the plugin off. It is empty if the user turned it on.
  std::string opt_out;
};

inline Words split(const std::string& text, char separator) {
  Words words;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) words.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

inline std::string program_of(const SeatRequest& request) {
  if (!request.program.empty()) return request.program;
  Dl_info plugin{};
  ::dladdr(GPUSEAT_BIN_FROM_PLUGIN, &plugin);
  const std::string path = plugin.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + GPUSEAT_BIN_FROM_PLUGIN "/gpuseat";
}

/// A Capture is an in-memory file that collects a child process's output. Unlike a pipe, it never
/// blocks the writer.
class Capture {
 public:
  Capture() {
    const int file = ::memfd_create("gpuseat", MFD_CLOEXEC);
    descriptor_ = ::fcntl(file, F_DUPFD_CLOEXEC, 4);
    ::close(file);
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { ::close(descriptor_); }

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] std::string text() const {
    std::string text(std::size_t{1} << 20U, '\0');
    text.resize(static_cast<std::size_t>(
        std::max<ssize_t>(0, ::pread(descriptor_, text.data(), text.size(), 0))));
    return text;
  }

 private:
  int descriptor_;
};

inline std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

inline pid_t start(Words words, const SeatRequest& request, const Capture& log,
                   const Capture& answer) {
  Words variables = request.variables;
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, answer.descriptor(), 3);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t pid = -1;
  const int error = ::posix_spawn(&pid, words[0].c_str(), &actions, &attributes,
                                  pointers_to(words).data(), pointers_to(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::runtime_error(words[0] + " can't be started: " + std::strerror(error) +
                             ". Set its path with " + request.program_setting + ".");
  return pid;
}

inline bool ends_within(pid_t pid, std::chrono::milliseconds time) {
  for (const auto last = std::chrono::steady_clock::now() + time;
       ::waitpid(pid, nullptr, WNOHANG) == 0;) {
    if (std::chrono::steady_clock::now() > last) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return true;
}

inline void print(const std::string& text) {
  [[maybe_unused]] const auto ignored = ::write(STDERR_FILENO, text.data(), text.size());
}

/// Runs gpuseat for the task, and returns the entries that it wrote (variables, CPUs and memory
/// policy) to `answer`. Throws an error that names the cause if the output is late or incomplete.
inline Words request_seat(const SeatRequest& request, const Capture& answer) {
  Words words = split(request.flags, ' ');
  words.insert(words.begin(), {program_of(request), "--internal-run-for-parent"});
  words.emplace_back("--");
  words.insert(words.end(), request.command.begin(), request.command.end());
  const Capture log;
  const pid_t pid = start(words, request, log, answer);
  if (!ends_within(pid, std::chrono::seconds(request.seconds))) {
    ::kill(-pid, SIGKILL);
    // Wait only briefly after SIGKILL, because a process that is stuck in a driver cannot exit yet.
    ends_within(pid, std::chrono::seconds(1));
    throw std::runtime_error("gpuseat gave no answer in " + std::to_string(request.seconds) +
                             " s.");
  }
  Words entries = split(answer.text(), '\0');
  if (!entries.empty() && entries.back() == "end") {
    std::string messages = log.text();
    if (!request.opt_out.empty() && !messages.empty())
      messages +=
          "gpuseat: note: This cluster runs gpuseat by default. To opt out: " + request.opt_out +
          "\n";
    print(messages);
    return entries;
  }
  std::string cause;
  for (const std::string& line : split(log.text(), '\n'))
    cause += (cause.empty() ? "" : " ") + line;
  throw std::runtime_error(cause.empty() ? "gpuseat gave no answer." : cause.substr(0, 1000));
}

/// Converts `numbers`, from position `first` on, to the bit mask that the kernel takes for a set of
/// CPUs or NUMA nodes.
inline std::array<unsigned long, 512> mask_of(const Words& numbers, std::size_t first) {
  std::array<unsigned long, 512> mask{};
  constexpr std::size_t bits = 8 * sizeof mask[0];
  for (std::size_t at = first; at < numbers.size(); ++at) {
    const std::size_t number = std::stoul(numbers[at]);
    mask.at(number / bits) |= 1UL << number % bits;
  }
  return mask;
}

/// Applies the entries for CPUs and memory to this process. The system calls are not checked,
/// because gpuseat has just made the same calls with the same privileges.
inline void bind_task(const Words& entries) {
  for (const std::string& entry : entries) {
    const std::string rest = entry.substr(entry.find(' ') + 1);
    if (entry.starts_with("cpus ")) {
      const auto cpus = mask_of(split(rest, ' '), 0);
      ::syscall(SYS_sched_setaffinity, 0, sizeof cpus, cpus.data());
    } else if (entry.starts_with("memory ")) {
      constexpr unsigned long most_nodes = 1024;
      ::syscall(SYS_set_mempolicy, std::stoi(rest), mask_of(split(rest, ' '), 1).data(),
                most_nodes + 1);
    }
  }
}

/// A SetVariable sets one of the task's variables, or unsets it if `value` is null.
using SetVariable = std::function<void(const char* name, const char* value)>;

/// Makes the changes to the task's variables that `entries` hold, and returns the new variables.
inline Words change_variables(Words variables, const Words& entries, const SetVariable& set) {
  for (const std::string& entry : entries) {
    const bool sets = entry.starts_with("set ");
    if (!sets && !entry.starts_with("unset ")) continue;
    const std::string rest = entry.substr(entry.find(' ') + 1);
    const std::string name = rest.substr(0, rest.find('='));
    set(name.c_str(), sets ? rest.substr(name.size() + 1).c_str() : nullptr);
    std::erase_if(variables, [&](const std::string& each) { return each.starts_with(name + "="); });
    if (sets) variables.push_back(rest);
  }
  return variables;
}

/// Forks, and returns in the child, which the launcher turns into the task's program. The parent,
/// which the launcher takes for the task, executes gpuseat with `answer` as its input. If the fork
/// fails, the task runs unobserved.
inline void fork_observer(const SeatRequest& request, Words variables, const Capture& answer) {
  Words words{program_of(request), "--internal-observe-child", ""};
  words.insert(words.end(), request.command.begin(), request.command.end());
  // Signals stay blocked until gpuseat can pass them on.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, &before);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child > 0) {
    words[2] = std::to_string(child);
    ::dup2(answer.descriptor(), STDIN_FILENO);
    ::execve(words[0].c_str(), pointers_to(words).data(), pointers_to(variables).data());
    // gpuseat could not be executed, so only the task's exit status is passed on.
    int status = 0;
    ::waitpid(child, &status, 0);
    ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
  }
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  if (child < 0) return;
  // The parent can't pass SIGKILL on, so the kernel does that.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
}

/// Binds this process to the task's seat, and changes the task's variables through `set`. Throws if
/// gpuseat fails, and has then changed nothing.
inline void seat_task(const SeatRequest& request, const SetVariable& set) {
  const Capture answer;
  const Words entries = request_seat(request, answer);
  bind_task(entries);
  const Words variables = change_variables(request.variables, entries, set);
  if (entries.front().starts_with("observe ")) fork_observer(request, variables, answer);
}

inline void print_failure(const std::string& launcher, const std::exception& error) {
  print("gpuseat: warning: Placement failed, so the task starts as " + launcher + " left it. " +
        error.what() + "\n");
}

}  // namespace gpuseat::plugin
#pragma GCC visibility pop
