#include "cli/exec.hpp"

#include <unistd.h>

#include <cerrno>

#include "os/affinity.hpp"
#include "os/command.hpp"
#include "os/process.hpp"

namespace gpuseat::cli {
namespace {

/// Writes this process's changed variables, CPU affinity and memory policy to descriptor 3, so that
/// the Slurm plugin in the parent process can apply them. Returns the exit status.
/// slurm/spank_gpuseat.cpp describes the format.
int hand_seat_to_parent(const Invocation& invocation) {
  std::vector<std::string> entries;
  const Environment now = capture_environment();
  for (const auto& [name, value] : now.variables()) {
    if (invocation.caller.environment.find(name) != value)
      entries.push_back(fmt::format("set {}={}", name, value));
  }
  for (const auto& [name, value] : invocation.caller.environment.variables()) {
    if (!now.has(name)) entries.push_back("unset " + name);
  }
  entries.push_back("cpus " + join(affinity_of(0).to_vector(), " "));
  if (const MemoryPolicy memory = memory_policy(); memory.confines())
    entries.push_back(
        fmt::format("memory {} {}", memory.kernel_mode, join(memory.nodes.to_vector(), " ")));
  entries.emplace_back("end");
  constexpr int answer_descriptor = 3;
  return write_all(answer_descriptor, join(entries, std::string(1, '\0'))) == 0
             ? exit_status::success
             : exit_status::wrapper_failed;
}

}  // namespace

int exec(Words words) {
  ::execvp(words.front().c_str(), pointers_to(words).data());
  return errno;
}

int exec_program(const Invocation& invocation,
                 const std::function<void(const Finding&)>& on_failure) {
  if (invocation.for_parent) return hand_seat_to_parent(invocation);
  const int error = exec(invocation.program);
  const bool absent = error == ENOENT || error == ENOTDIR;
  const char* fix = "Check that the file is a program and is executable (chmod +x).";
  if (absent)
    fix = contains(invocation.program.front(), "/")
              ? "Check that the file and its interpreter exist on this node."
              : "Check the program's name, and PATH on this node.";
  const Finding failure{
      "exec-failed"_code, Severity::error,
      fmt::format("{} can't be run: {}.", excerpt(invocation.program.front()), error_text(error)),
      fix};
  invocation.console.report(failure);
  if (on_failure) on_failure(failure);
  return absent ? exit_status::not_found : exit_status::not_executable;
}

}  // namespace gpuseat::cli
