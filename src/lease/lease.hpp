// A job's side of its lease, for the command and the library.
#pragma once

#include "base/non_copyable.hpp"
#include "model/lease.hpp"
#include "os/sockets.hpp"
#include "seat/seating.hpp"

namespace gpuseat {

/// A lease has a single rank, so it ignores the settings that divide a node among several.
inline const CommandSettings lease_settings{
    .groups = {Group::lease, Group::plan, Group::look, Group::deadline},
    .ignored = {"--policy", "--expose", "--gpus-per-rank", "--gpu-ranks", "--cores-per-rank",
                "--no-share", "--assume-shareable", "--rebind"}};

class JobLease : NonCopyable {
 public:
  /// Joins the queue. Throws if the wait could never end.
  JobLease(Request request, Purpose purpose, const std::string& program);
  /// Gives the GPUs back, but not in a forked child.
  ~JobLease();

  /// Says whether the GPUs have come, after `slice` at most, or as soon as it is known that they
  /// are busy. Throws if the whole wait is over.
  bool wait(Clock::duration slice);
  /// The job's place in the queue, and who has the GPUs.
  [[nodiscard]] std::string queue_status() const;
  [[nodiscard]] bool is_queued() const { return queued_; }

  /// Takes the seat on the leased GPUs, after wait() has returned true. The process stays bound
  /// until the lease is destroyed.
  Seat take_seat();

 private:
  /// Keeps to the GPUs and the memory of the lease that the caller runs in. Says whether that is
  /// of a shared card.
  bool join_outer_lease();

  Deadline began_ = Clock::now();
  /// `place_` sorts as the queue does, and dates from before the scan of the node.
  std::string place_;
  Seating seating_;
  Request& request_ = seating_.request;
  Scan& scan_ = seating_.scan;
  LeaseRequest wanted_{machine_socket_prefix(request_.files), place_};
  ProcessBinding binding_{Lifetime::temporary};
  Connection keeper_;
  Connection outer_;  // keeps the outer lease until the keeper does
  bool queued_ = false;
  std::vector<Device> leased_;
};

}  // namespace gpuseat
