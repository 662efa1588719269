#pragma once

#include <optional>
#include <string>
#include <vector>

#include <gpuseat/cpu_set.hpp>

#include "base/environment.hpp"
#include "model/machine.hpp"

namespace gpuseat {

struct Ancestor {
  int pid = 0;
  std::string name;
  std::string start_time{};
  bool forked_without_exec = false;
  int parent = 0;
  bool stopped = false;  ///< by Ctrl-Z or SIGSTOP
  bool ended = false;    ///< and not yet reaped
};

/// The launcher's process on this node.
struct Daemon {
  Ancestor process;
  CpuSet cpus{};  ///< its affinity, within this process's cpuset
  std::vector<std::string> arguments{};
  std::optional<Environment> environment{};  ///< unreadable across users and user namespaces
  bool same_container = true;                ///< one cgroup and mount namespace with this process
};

struct MemoryPolicy {
  std::string mode;  ///< such as "default", "prefer" or "bind"; empty if the kernel does not say
  CpuSet nodes{};
  /// `kernel_mode` is the MPOL_* constant with its flags, as set_mempolicy takes it.
  int kernel_mode = 0;

  [[nodiscard]] bool confines() const { return mode == "bind" || mode == "prefer"; }
  /// "prefer:0-1".
  [[nodiscard]] std::string text() const {
    return nodes.empty() ? mode : mode + ":" + nodes.to_string();
  }
};

struct Process {
  int pid = 0;
  CpuSet cpus;
  std::vector<Ancestor> ancestors{};  ///< nearest first
  std::optional<Daemon> daemon{};
  /// The command that started the job, where it runs on this node.
  std::vector<std::string> launch_line{};
  std::string programs_file{};  ///< the text of the file that it names with --multi-prog
  MemoryPolicy memory{};
  std::optional<CpuSet> cpuset{};  ///< read only for --rebind
};

/// What a rank that can talk, as over MPI, tells the others on its node.
struct Offer {
  std::vector<Device> gpus;  ///< those that it could take; not empty
  CpuSet cpus;               ///< those that it has now
  CpuSet pool;               ///< empty if it keeps them
};
void fields(Of<Offer> /*tag*/, auto field) {
  field("gpus", &Offer::gpus);
  field("cpus", &Offer::cpus);
  field("pool", &Offer::pool);
}

}  // namespace gpuseat
