// The job, as the keeper of its lease sees it.
#pragma once

#include "os/process_watch.hpp"
#include "os/sockets.hpp"

namespace gpuseat {

class Owner {
 public:
  /// `control` leads to it until it becomes its program.
  Owner(int pid, Channel control);

  [[nodiscard]] Channel& control() { return control_; }
  [[nodiscard]] bool stopped() const;
  /// Serves the desk until one of `channels` has input, or the deadline. Says whether the job still
  /// wants its lease.
  bool attend(Desk& desk, const std::string& answer, const std::vector<Channel>& channels,
              Deadline deadline);
  /// To the job and all that it has started.
  void signal(int number);
  /// Whether any that was signalled is still there.
  bool has_family();

 private:
  bool has_left();

  ProcessWatch watch_;
  std::vector<Ancestor> family_;
  Channel control_;
  bool released_ = false;
};

}  // namespace gpuseat
