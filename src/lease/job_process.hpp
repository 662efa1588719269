// The job, as the keeper of its lease sees it.
#pragma once

#include "os/process_watch.hpp"
#include "os/sockets.hpp"

namespace gpuseat {

class JobProcess {
 public:
  /// `control` leads to it until it becomes its program.
  JobProcess(int pid, Connection control);

  [[nodiscard]] Connection& control() { return control_; }
  [[nodiscard]] bool stopped() const;
  /// Serves the desk until one of `channels` has input, or the deadline. Says whether the job still
  /// wants its lease.
  bool serve_until_input(SocketServer& server, const std::string& answer,
                         const std::vector<Connection>& channels, Deadline deadline);
  /// To the job and all that it has started.
  void signal(int number);
  /// Whether any that was signalled is still there.
  bool has_processes();

 private:
  bool has_left();

  ProcessWatch watch_;
  std::vector<Ancestor> processes_;
  Connection control_;
  bool released_ = false;
};

}  // namespace gpuseat
