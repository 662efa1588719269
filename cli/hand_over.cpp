#include "cli/hand_over.hpp"

#include <sys/syscall.h>

#include "os/affinity.hpp"
#include "os/process.hpp"

namespace gpuseat::cli {

int hand_seat_to_parent(const Call& call) {
  std::vector<std::string> entries;
  const Environment now = capture_environment();
  for (const auto& [name, value] : now.variables()) {
    if (call.caller.environment.find(name) != value)
      entries.push_back(fmt::format("set {}={}", name, value));
  }
  for (const auto& [name, value] : call.caller.environment.variables()) {
    if (!now.has(name)) entries.push_back("unset " + name);
  }
  entries.push_back("cpus " + join(affinity_of(0).to_vector(), " "));
  if (int mode = 0; ::syscall(SYS_get_mempolicy, &mode, nullptr, 0, nullptr, 0) == 0 &&
                    memory_policy().confines())
    entries.push_back(
        fmt::format("memory {} {}", mode, join(memory_policy().nodes.to_vector(), " ")));
  entries.emplace_back("end");
  constexpr int answer_descriptor = 3;
  return write_all(answer_descriptor, join(entries, std::string(1, '\0'))) == 0
             ? exit_status::fine
             : exit_status::wrapper_failed;
}

}  // namespace gpuseat::cli
