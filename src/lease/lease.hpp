// A job's side of its lease, for the command and the library.
#pragma once

#include "discovery/take_survey.hpp"
#include "model/lease.hpp"
#include "os/sockets.hpp"
#include "placement/decide.hpp"

namespace gpuseat {

inline const Groups lease_groups{Group::lease, Group::plan, Group::look, Group::deadline};

/// Of the settings that shape a plan, those that speak of several ranks. A lease ignores them.
inline const std::vector<std::string_view> not_for_leases{
    "--policy",         "--expose",   "--gpus-per-rank",    "--gpu-ranks",
    "--cores-per-rank", "--no-share", "--assume-shareable", "--rebind"};

class JobLease {
 public:
  /// Joins the queue. Throws if the wait could never end.
  JobLease(Request request, Purpose purpose, const std::string& program);
  JobLease(const JobLease&) = delete;
  JobLease& operator=(const JobLease&) = delete;
  JobLease(JobLease&&) = delete;
  JobLease& operator=(JobLease&&) = delete;
  /// Gives the GPUs back, but not in a forked child.
  ~JobLease();

  /// Says whether the GPUs have come, after `slice` at most, or as soon as it is known that they
  /// are busy. Throws if the whole wait is over.
  bool wait(Clock::duration slice);
  /// The job's place in the queue, and who has the GPUs.
  [[nodiscard]] std::string situation() const;
  [[nodiscard]] bool is_queued() const { return queued_; }

  [[nodiscard]] const Settings& settings() const { return request_.settings; }
  /// Once they have come.
  [[nodiscard]] Decision decide();

 private:
  /// Keeps to the GPUs and the memory of the lease that the caller runs in. Says whether that is
  /// of a shared card.
  bool join_outer_lease();

  Deadline began_ = Clock::now();
  Request request_;
  LeaseOrder order_;
  Survey survey_;
  Channel keeper_;
  Channel outer_;  // keeps the outer lease until the keeper does
  bool queued_ = false;
  std::vector<Device> leased_;
};

}  // namespace gpuseat
