#include "lease/keeper.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "base/terminal.hpp"
#include "lease/queue.hpp"
#include "os/process.hpp"

namespace gpuseat {
namespace {

using namespace std::chrono_literals;

/// Waits until a client contacts `claims` or the deadline passes, and replies with `answer`.
void serve_until(SocketServer& claims, const std::string& answer, Deadline deadline) {
  std::vector<pollfd> watched;
  claims.add_to(watched);
  wait_for_input(watched, deadline);
  claims.serve(answer);
}

/// Prints a warning about the lease's time limit. It writes from another thread, because a stopped
/// terminal or a full pipe would otherwise block this process.
void warn_of_limit(const std::string& message, const char* fix) {
  std::packaged_task<int()> write(
      [lines = finding_lines({"time-limit"_code, Severity::warning, message, fix}, "gpuseat", {})] {
        return write_all(STDERR_FILENO, lines);
      });
  const auto written = write.get_future();
  std::thread(std::move(write)).detach();
  written.wait_for(100ms);
}

/// Holds the leased GPUs until the job exits or releases them. If the lease has a time limit, this
/// function warns the job shortly before the limit, and kills the job at the limit.
void hold(const LeaseRequest& wanted, JobProcess& job, SocketServer& claims,
          const std::string& answer) {
  const auto lasts_until = [&](Deadline deadline) {
    return job.serve_until_input(claims, answer, {}, deadline);
  };
  if (wanted.time_limit_ms) {
    const std::chrono::milliseconds limit(*wanted.time_limit_ms);
    const auto notice = std::min<std::chrono::milliseconds>(limit / 5, 5min);
    const Deadline end = Clock::now() + limit;
    if (!lasts_until(end - notice)) return;
    warn_of_limit(fmt::format("This lease's time is up in {}, and {} will then be ended.",
                              duration_text(notice + 999ms), escaped(wanted.info.program)),
                  "");
    if (!lasts_until(end)) return;
    warn_of_limit("This lease's time is up.", "Give a longer --time.");
    // Escalate through three signals, because an interactive shell ignores SIGTERM, and a worker
    // process may outlive its parent.
    for (const int number : {SIGTERM, SIGHUP, SIGKILL}) {
      job.signal(number);
      job.signal(SIGCONT);
      for (const Deadline next = Clock::now() + 5s; job.has_processes() && Clock::now() < next;)
        serve_until(claims, answer, Clock::now() + 20ms);
    }
  }
  lasts_until(Deadline::max());
}

void serve_request(JobProcess& job) {
  const auto wanted = from_text<LeaseRequest>(job.control().receive(Deadline::max()).value_or(""));
  if (!wanted) return;
  if (!wanted->time_limit_ms) redirect_to_null(STDERR_FILENO);
  const auto outer = wanted->within.empty() ? std::nullopt : Connection::connect(wanted->within);
  SocketServer claims;
  const auto gpus = wait_for_gpus(*wanted, job, claims);
  if (gpus.empty()) return;
  const std::string name = lease_name(wanted->registry, wanted->place);
  claims.open(name);
  job.control().send("granted " + join(gpus, " ", [](const Device& gpu) { return gpu.id; }), true);

  LeaseInfo info = wanted->info;
  info.gpu_ids.clear();
  for (const Device& gpu : gpus)
    std::ranges::copy(lease_units(gpu), std::back_inserter(info.gpu_ids));
  info.choosing = false;
  info.since = time_now();
  if (wanted->time_limit_ms) info.until = time_now() + *wanted->time_limit_ms;
  const std::string answer = to_text(info);
  hold(*wanted, job, claims, answer);
  // The job has ended, but leases nested in this one may still use its GPUs. Keep holding the GPUs
  // until those leases disconnect.
  redirect_to_null(STDERR_FILENO);
  claims.serve(answer);
  while (claims.has_client_of(name)) serve_until(claims, answer, Deadline::max());
}

}  // namespace

void run_lease_keeper(int job_pid) {
  detach("gpuseat-lease");
  JobProcess process(
      job_pid, Connection(Descriptor(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1))));
  redirect_to_null(STDIN_FILENO);
  redirect_to_null(STDOUT_FILENO);
  try {
    serve_request(process);
  } catch (const Error& error) {
    process.control().send("failed " + to_text(error.finding()), true);
  }
  ::_exit(0);
}

}  // namespace gpuseat
