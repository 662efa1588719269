#include "record/this_process.hpp"

#include <cerrno>

#include "os/affinity.hpp"
#include "os/process.hpp"

namespace gpuseat {

Record record_process(const Scan& scan, Identity self, const std::vector<std::string>& patterns) {
  self.process.cpus = affinity_of(0);
  if (self.process.ancestors.empty()) self.process.ancestors = read_ancestors(self.process.pid);
  Record record = make_record(scan, self, patterns);
  record.program = program_invocation_short_name;
  const MemoryPolicy memory = memory_policy();
  record.memory_policy = memory.text();
  record.cpuless_memory = memory.confines() && !is_cpu_memory(scan.machine, memory.nodes);
  record.time = time_now();
  return record;
}

Request with_time_to_write(const Request& request) {
  return request.with(request.helpers.until(75));
}

}  // namespace gpuseat
