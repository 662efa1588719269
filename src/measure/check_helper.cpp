// One GPU's check, inside the helper process.
#include <unistd.h>

#include <thread>

#include "measure/check.hpp"
#include "measure/copies.hpp"
#include "measure/load.hpp"
#include "os/affinity.hpp"
#include "os/sockets.hpp"
#include "seat/process_binding.hpp"

namespace gpuseat {
namespace {

/// GPUs share switches and the host's memory, so a copy shows its speed only alone. One that hangs
/// keeps the others waiting no longer than `patience`.
void wait_for_gpus(SocketServer& server, const std::string& name,
                   std::chrono::milliseconds step_timeout, const Send& send) {
  const Deadline last = Clock::now() + step_timeout;
  for (int tries = 0; !server.open(name) && Clock::now() < last; ++tries) {
    if (tries % 10 == 0) send({"alive"});
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace

void serve_check(const std::vector<std::string>& task, const Send& send) {
  const Device gpu = from_text<Device>(task.at(0)).value_or(Device());
  const std::chrono::milliseconds load(parse_number<std::int64_t>(task.at(3)).value_or(0));
  const std::chrono::milliseconds step_timeout(parse_number<std::int64_t>(task.at(4)).value_or(0));
  send(Message{"helper"}.set("pid", ::getpid()));
  const HealthReader read_condition = backend_of(gpu.vendor).watch_health(Files(task.at(1)), gpu);
  if (auto idle = read_condition()) {
    idle->clock_mhz.reset();
    send(Message{"condition"}.carry(*idle));
  }
  if (load.count() == 0) return;

  if (const CpuSet near = gpu.near_cpus & affinity_of(0); !near.empty())
    ProcessBinding().bind_cpus(near);
  const bench::GpuRuntime runtime(gpu.vendor);
  runtime.select(0, gpu.pci);
  send({"alive"});
  load_gpu(runtime, std::chrono::duration<double>(load).count(), read_condition, send);
  {
    SocketServer turn;
    wait_for_gpus(turn, task.at(2), step_timeout, send);
    bench::measure_gpu(runtime, 0, gpu.pci, {}, send);
  }
  // While this process lives, the parent can tell its context from an intruder's.
  send({"measured"});
  std::this_thread::sleep_for(2 * step_timeout);
}

}  // namespace gpuseat
