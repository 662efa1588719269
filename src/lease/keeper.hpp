// Each job that leases GPUs has a small background process, the keeper, which waits for the GPUs
// and then holds them. The job's program can't hold them itself, because it may close its file
// descriptors or pass them to a child that outlives it.
#pragma once

namespace gpuseat {

/// Acquires and holds a GPU lease for process `job_pid`, and then exits. Standard input must be a
/// socket connected to that process, which first sends a LeaseRequest. This function replies
/// "waiting" if the GPUs are busy, and then "granted" with the GPUs' ids or "failed" with a
/// Finding. Any further line from the job ends the lease.
[[noreturn]] void run_lease_keeper(int job_pid);

}  // namespace gpuseat
