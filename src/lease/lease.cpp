#include "lease/lease.hpp"

#include <unistd.h>

#include <algorithm>

#include "discovery/read_machine.hpp"
#include "lease/board.hpp"
#include "lease/rules/leasing.hpp"
#include "lease/usage.hpp"
#include "os/process.hpp"

namespace gpuseat {

JobLease::JobLease(Request request, Purpose purpose, const std::string& program)
    : place_(fmt::format("{:020}.{}", began_.time_since_epoch().count(), ::getpid())),
      seating_{std::move(request), purpose} {
  const Settings& settings = request_.settings;
  add_details(survey_, request_);
  add_conditions(survey_, request_);
  if (purpose == Purpose::selected_seat) limit_grant_to_visible(survey_.view(survey_.vendor));
  const bool shared_outer = join_outer_lease();
  order_.gpus = leasable_gpus(survey_, settings);
  // Each helper has the whole time, since a queue of jobs may start them all at once.
  request_.helpers = request_.helpers.restarted();
  if (std::ssize(order_.gpus) > std::max(2, settings.gpus))
    add_links(survey_.machine, request_, survey_.vendor);
  Driver& driver = survey_.machine.driver(survey_.vendor);
  driver.links_asked = true;
  // Within a share of a card, the driver's list is mostly of the neighbours.
  order_.asks_driver = !shared_outer && driver.management != Management::absent &&
                       backend_of(survey_.vendor).list_users != nullptr;
  order_.machine = survey_.machine;
  order_.deadline_ms = settings.deadline.count();
  if (settings.time) order_.time_limit_ms = settings.time->count();

  Ticket& ticket = order_.ticket = {::getpid(), "", program, settings.note, time_now()};
  ticket.gpu_count = settings.gpus;
  ticket.choosing = true;
  if (std::ranges::all_of(order_.gpus,
                          [](const Device& gpu) { return gpu.memory_bytes.has_value(); }))
    ticket.memory_bytes = settings.memory;
  for (const Device& gpu : order_.gpus)
    std::ranges::copy(lease_units(gpu), std::back_inserter(ticket.among));

  std::array ends{-1, -1};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  keeper_ = Channel(Descriptor(ends[0]));
  start_detached(request_.helpers, "lease", Descriptor(ends[1]).get());
  keeper_.send(to_text(order_), true);
}

bool JobLease::join_outer_lease() {
  const std::string name(request_.environment().get("GPUSEAT_SEAT_LEASE"));
  auto outer = name.starts_with("gpuseat/") ? Channel::call(name) : std::nullopt;
  if (!outer) return false;
  const Ticket ticket = ticket_in(outer->receive(request_.helpers.restarted().deadline));
  View& view = survey_.view(survey_.vendor);
  auto within = view.grant;
  std::erase_if(within, [&](std::size_t row) {
    return std::ranges::count(ticket.among, lease_units(view.gpus[row]).front()) == 0;
  });
  // A mask that names only other GPUs asks for those, like anybody else.
  if (within.empty()) return false;
  view.grant = within;
  for (Device& gpu : view.gpus) {
    if (ticket.memory_bytes) gpu.memory_bytes = ticket.memory_bytes;
  }
  order_.within = name;
  order_.board = board_within(name);
  outer_ = std::move(*outer);
  return ticket.memory_bytes.has_value();
}

JobLease::~JobLease() {
  if (order_.ticket.pid != ::getpid()) return;
  keeper_.send("release");
  // Its end shows that the GPUs are free. One that is busy with the driver holds none yet.
  const Deadline deadline = Clock::now() + std::chrono::milliseconds(leased_.empty() ? 100 : 2000);
  while (keeper_.receive(deadline)) {
  }
}

bool JobLease::wait(Clock::duration slice) {
  const Settings& settings = request_.settings;
  // Even with no time to wait, the keeper has one look.
  const Deadline end = settings.wait
                           ? began_ + *settings.wait + (queued_ ? 0 : 3) * settings.deadline
                           : Deadline::max();
  const std::string line = keeper_.receive(std::min(end, Clock::now() + slice)).value_or("");
  const auto words = split(line, ' ');
  if (!line.empty()) outer_ = Channel();
  if (line.starts_with("granted ")) {
    std::ranges::copy_if(order_.gpus, std::back_inserter(leased_),
                         [&](const Device& gpu) { return std::ranges::count(words, gpu.id) > 0; });
    return true;
  }
  if (const auto finding = line.starts_with("failed ")
                               ? from_text<Finding>(line.substr(words[0].size()))
                               : std::nullopt)
    throw Error(*finding);
  if (keeper_.closed())
    throw Error("helper-failed"_code, "The process that was to keep this lease has ended.",
                "Ask again. If it was not killed, check the limit on processes (ulimit -u).");
  queued_ = queued_ || line == "waiting";
  if (!settings.wait || Clock::now() < (queued_ ? began_ + *settings.wait : end)) return false;
  throw Error("wait-over"_code,
              fmt::format("The wait of {} is over. {}", seconds_text(*settings.wait), situation()),
              fmt::format("Allow longer with {}, or ask for less. gpuseat who shows more.",
                          settings.blame("--wait")));
}

std::string JobLease::situation() const {
  const auto queue = socket_names(queue_prefix(order_.board));
  const auto ahead =
      std::ranges::lower_bound(queue, queue_prefix(order_.board) + order_.place) - queue.begin();
  auto uses = read_leases(order_.board, order_.gpus);
  // Only a job at the head asks the driver, which is slow.
  if (order_.asks_driver && ahead == 0) {
    const GpuUsers users = ask_for_users(request_.files, request_.helpers.restarted(), order_.gpus);
    for (GpuUse& use : uses) add_processes(use, users);
  }
  std::vector<std::string> holders;
  for (const GpuUse& use : uses) {
    for (const GpuUser& user : use.users) {
      const std::string name =
          user_text({{.user = user.ticket.user, .program = user.ticket.program}, user.leased});
      if (std::ranges::count(holders, name) == 0) holders.push_back(name);
    }
  }
  return fmt::format("Number {} in the queue for {}{}{}.", ahead + 1,
                     counted(static_cast<std::size_t>(order_.ticket.gpu_count), "GPU"),
                     holders.empty() ? "" : "; in use by ", join(holders, ", "));
}

Seat JobLease::take_seat() {
  const Settings& settings = request_.settings;
  Peers peers = peers_of_lease(
      survey_, leased_, ProcessBinding::unbound_cpus(Lifetime::temporary) & survey_.machine.cpus,
      settings);
  peers.exports["GPUSEAT_SEAT_LEASE"] = lease_name(order_.board, order_.place);
  Seat seat = seating_.take(peers, binding_).plan.seats.front();
  Findings& findings = seat.findings;
  // Drop the placement findings: their fixes name launcher flags, which a lease does not have.
  std::erase_if(findings,
                [](const Finding& each) { return code_named(each.code).about == About::plan; });
  const Management management = survey_.machine.driver(survey_.vendor).management;
  if ((!order_.asks_driver && order_.within.empty()) || management == Management::failed ||
      management == Management::mismatch)
    findings.push_back(on_leases_alone(survey_.vendor));
  if (settings.memory && !order_.ticket.memory_bytes) {
    findings.push_back({"option-ignored"_code, Severity::warning,
                        fmt::format("{} has no effect: the size of the GPUs' memory is unknown, so "
                                    "the lease has the whole of each.",
                                    settings.blame("--memory"))});
  }
  return seat;
}

}  // namespace gpuseat
