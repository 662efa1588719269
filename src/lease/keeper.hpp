// Each job has a small process that waits for its GPUs and then holds them. The program itself
// could not: it may close its files, or leave them to a child that lives on.
#pragma once

namespace gpuseat {

/// In a helper whose standard input leads to the job `owner`. That sends its LeaseRequest, and
/// hears "waiting", and then "granted" with the GPUs' ids or "failed" with a Finding. Any further
/// line ends the lease.
[[noreturn]] void keep_lease(int job_pid);

}  // namespace gpuseat
