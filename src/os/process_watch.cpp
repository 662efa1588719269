#include "os/process_watch.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "os/process.hpp"

namespace gpuseat {
namespace {

/// `open_pidfd` is the system call number SYS_pidfd_open, which older headers lack. The number is
/// the same on every architecture.
constexpr long open_pidfd = 434;

}  // namespace

ProcessWatch::ProcessWatch(int pid)
    : process_(read_process(pid).value_or(ProcessStat{pid, ""})),
      pidfd_(static_cast<int>(::syscall(open_pidfd, pid, 0))) {}

bool ProcessWatch::has_ended() const {
  if (pollfd ended{pidfd_.get(), POLLIN, 0}; pidfd_) return ::poll(&ended, 1, 0) > 0;
  const auto now = read_process(process_.pid);
  return !now || now->ended || now->start_time != process_.start_time;
}

Deadline ProcessWatch::add_to(std::vector<pollfd>& watched) const {
  // Linux before 5.3 has no pidfd, so the caller must check the process periodically.
  if (!pidfd_) return Clock::now() + std::chrono::milliseconds(100);
  watched.push_back({pidfd_.get(), POLLIN, 0});
  return Deadline::max();
}

}  // namespace gpuseat
