#include "cli/hand_over.hpp"

#include "os/affinity.hpp"
#include "os/process.hpp"

namespace gpuseat::cli {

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
             ? exit_status::fine
             : exit_status::wrapper_failed;
}

}  // namespace gpuseat::cli
