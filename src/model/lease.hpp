// Who has a GPU or waits for one, with a lease or without.
#pragma once

#include "model/fields.hpp"

namespace gpuseat {

/// What a job tells anyone who asks, while it waits and while it holds.
struct LeaseInfo {
  std::optional<int> pid{};
  std::string user{};  ///< by the kernel's word, and not by the job's
  std::string program{};
  std::string note{};
  std::optional<std::int64_t> since{};  ///< milliseconds since 1970
  std::optional<std::int64_t> until{};  ///< when its time limit ends it
  int gpu_count = 1;
  std::optional<std::uint64_t> memory_bytes{};  ///< on each GPU; none for the whole of it
  std::vector<std::string> among{};             ///< the GPUs that would do, or those that it holds
  bool choosing = false;                        ///< it has only just come, and may not have to wait
};

void fields(Of<LeaseInfo> /*tag*/, auto field) {
  field("pid", &LeaseInfo::pid);
  field("user", &LeaseInfo::user);
  field("program", &LeaseInfo::program);
  field("note", &LeaseInfo::note);
  field("since", &LeaseInfo::since);
  field("until", &LeaseInfo::until);
  field("gpu_count", &LeaseInfo::gpu_count);
  field("memory_bytes", &LeaseInfo::memory_bytes);
  field("among", &LeaseInfo::among);
  field("choosing", &LeaseInfo::choosing);
}

/// What a job asks of the process that keeps its lease.
struct LeaseRequest {
  std::string registry;  ///< which leases it competes with
  std::string place;     ///< sorts as the queue does
  LeaseInfo info{};
  Machine machine{};
  std::vector<Device> gpus{};  ///< those that it may take
  bool asks_driver = false;
  std::int64_t deadline_ms = 0;
  std::optional<std::int64_t> time_limit_ms{};
  std::string within{};  ///< the name of the lease that it divides
};

void fields(Of<LeaseRequest> /*tag*/, auto field) {
  field("board", &LeaseRequest::registry);
  field("place", &LeaseRequest::place);
  field("ticket", &LeaseRequest::info);
  field("machine", &LeaseRequest::machine);
  field("gpus", &LeaseRequest::gpus);
  field("asks_driver", &LeaseRequest::asks_driver);
  field("deadline_ms", &LeaseRequest::deadline_ms);
  field("time_limit_ms", &LeaseRequest::time_limit_ms);
  field("within", &LeaseRequest::within);
}

/// A lease with all its processes, or one process that has none.
struct GpuUser {
  LeaseInfo info;
  bool leased = false;
  std::optional<std::uint64_t> used_bytes{};
};

struct GpuUse {
  Device gpu;
  std::vector<GpuUser> users{};
  std::optional<std::uint64_t> free_bytes{};
  /// In use by no process that can be seen, as by another container's.
  std::uint64_t unexplained_bytes = 0;
};

/// The names under which a GPU is leased: its tiles', so that a card and a tile of it collide.
std::vector<std::string> lease_units(const Device& gpu);

/// "alice (python, 79 GiB)".
std::string user_text(const GpuUser& user);

}  // namespace gpuseat
