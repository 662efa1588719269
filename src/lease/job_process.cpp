#include "lease/job_process.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "os/process.hpp"

namespace gpuseat {

JobProcess::JobProcess(int pid, Connection control) : watch_(pid), control_(std::move(control)) {}

bool JobProcess::stopped() const {
  return read_process(watch_.process().pid).value_or(ProcessStat()).stopped;
}

bool JobProcess::has_left() {
  // Any line from the job releases the lease. A closed connection does not, because the job's
  // program may close any file descriptor.
  released_ = released_ || control_.receive().has_value();
  return released_ || watch_.has_ended();
}

bool JobProcess::serve_until_input(SocketServer& server, const std::string& answer,
                                   const std::vector<Connection>& connections, Deadline deadline) {
  std::vector<pollfd> awaited;
  for (const Connection& connection : connections)
    awaited.push_back({connection.descriptor(), POLLIN, 0});
  while (!has_left()) {
    server.serve(answer);
    if (Clock::now() >= deadline || ::poll(awaited.data(), awaited.size(), 0) > 0) return true;
    std::vector<pollfd> all = awaited;
    server.add_to(all);
    if (!control_.closed()) all.push_back({control_.descriptor(), POLLIN, 0});
    const Deadline next_check = watch_.add_to(all);
    wait_for_input(all, std::min(deadline, next_check));
  }
  return false;
}

bool JobProcess::has_processes() {
  std::erase_if(processes_, [](const ProcessStat& member) {
    const auto now = read_process(member.pid);
    return !now || now->ended || now->start_time != member.start_time;
  });
  return !processes_.empty();
}

void JobProcess::signal(int number) {
  if (processes_.empty()) processes_.push_back(watch_.process());
  if (!has_processes()) return;
  for (const ProcessStat& child : read_descendants(watch_.process().pid)) {
    if (child.pid != ::getpid() &&
        std::ranges::count(processes_, child.pid, &ProcessStat::pid) == 0)
      processes_.push_back(child);
  }
  for (const ProcessStat& member : processes_) ::kill(member.pid, number);
}

}  // namespace gpuseat
