// ProcessWatch detects the exit of a process that need not be a child of this one.
#pragma once

#include <poll.h>

#include "model/process.hpp"
#include "os/subprocess.hpp"

namespace gpuseat {

class ProcessWatch {
 public:
  explicit ProcessWatch(int pid);

  [[nodiscard]] const ProcessStat& process() const { return process_; }
  [[nodiscard]] bool has_ended() const;
  /// Adds to `watched` a descriptor that becomes readable when the process exits. If the kernel has
  /// no such descriptor, returns the time at which to call has_ended() again. Otherwise returns
  /// Deadline::max().
  Deadline add_to(std::vector<pollfd>& watched) const;

 private:
  ProcessStat process_;
  Descriptor pidfd_;
};

}  // namespace gpuseat
