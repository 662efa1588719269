#include "lease/lease.hpp"

#include <unistd.h>

#include <cerrno>

#include "api/caller.hpp"
#include "api/calls.hpp"
#include "os/affinity.hpp"
#include "seat/apply_seat.hpp"

namespace gpuseat::api {

Lease lease(const Given& given, const std::function<bool()>& interrupted) {
  Request request = make_request(this_caller(), given.choices, lease_groups, given.language);
  // No default may bind a program that did not ask for it.
  if (!request.settings.given("--bind")) request.settings.bind = Bind::none;
  auto job =
      std::make_shared<JobLease>(request, Purpose::selected_seat, program_invocation_short_name);
  while (!job->wait(std::chrono::milliseconds(100))) {
    if (interrupted && interrupted())
      throw Error("interrupted", "The wait for a lease was ended.", "");
  }
  Decision decision = job->decide();
  select_by_ordinal(decision.plan.seats.front());
  // The next lease must find the CPUs that this one did.
  const auto restore = [job, before = decision.rebinds ? affinity_of(0) : CpuSet(),
                        pid = ::getpid()](void* /*unused*/) {
    if (!before.empty() && pid == ::getpid()) bind_process(before);
  };
  return {apply_seat(decision, job->settings()), std::shared_ptr<void>(nullptr, restore)};
}

}  // namespace gpuseat::api
