// Learns of the end of a process that is no child of this one.
#pragma once

#include <poll.h>

#include "model/process.hpp"
#include "os/subprocess.hpp"

namespace gpuseat {

class ProcessWatch {
 public:
  explicit ProcessWatch(int pid);

  [[nodiscard]] const Ancestor& process() const { return process_; }
  [[nodiscard]] bool has_ended() const;
  /// Makes its end wake a poll. Gives the time by which to look again anyway.
  Deadline add_to(std::vector<pollfd>& watched) const;

 private:
  Ancestor process_;
  Descriptor pidfd_;
};

}  // namespace gpuseat
