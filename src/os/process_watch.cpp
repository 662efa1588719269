#include "os/process_watch.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "os/process.hpp"

namespace gpuseat {
namespace {

/// SYS_pidfd_open, which older headers lack. It has this number on every architecture.
constexpr long open_pidfd = 434;

}  // namespace

ProcessWatch::ProcessWatch(int pid)
    : process_(read_process(pid).value_or(Ancestor{pid, ""})),
      pidfd_(static_cast<int>(::syscall(open_pidfd, pid, 0))) {}

bool ProcessWatch::has_ended() const {
  if (pollfd ended{pidfd_.get(), POLLIN, 0}; pidfd_) return ::poll(&ended, 1, 0) > 0;
  const auto now = read_process(process_.pid);
  return !now || now->ended || now->start_time != process_.start_time;
}

Deadline ProcessWatch::add_to(std::vector<pollfd>& watched) const {
  // Before Linux 5.3 there is no pidfd, and the process must be looked for.
  if (!pidfd_) return Clock::now() + std::chrono::milliseconds(100);
  watched.push_back({pidfd_.get(), POLLIN, 0});
  return Deadline::max();
}

}  // namespace gpuseat
