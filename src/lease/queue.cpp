#include "lease/queue.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "lease/rules/leasing.hpp"
#include "lease/usage.hpp"
#include "os/process.hpp"

namespace gpuseat {
namespace {

using namespace std::chrono_literals;

/// How soon a job at the head of the queue makes way once it is stopped.
constexpr auto tick = 200ms;
/// How often a job further back makes sure that those ahead are not frozen whole.
constexpr auto heartbeat = 10s;

class QueueWaiter {
 public:
  QueueWaiter(const LeaseRequest& wanted, JobProcess& job)
      : wanted_(wanted),
        job_(job),
        answer_(to_text(wanted.info)),
        count_(static_cast<std::size_t>(wanted.info.gpu_count)),
        environment_(capture_environment()),
        files_(std::string(environment_.get("GPUSEAT_SYSROOT"))) {}

  std::vector<Device> wait(SocketServer& claims) {
    for (bool told = false; present_;) {
      if (!server_) server_.emplace().open(queue_prefix(wanted_.registry) + wanted_.place);
      auto gpus = try_to_take(claims);
      if (!gpus.empty()) return gpus;
      if (!undecided_ && !std::exchange(told, true)) tell_of_waiting();
      sleep_until_change();
    }
    return {};
  }

 private:
  void tell_of_waiting() {
    job_.control().send("waiting");
    LeaseInfo info = wanted_.info;
    info.choosing = false;
    answer_ = to_text(info);
    if (server_) server_->broadcast(answer_);
  }

  void serve_until_input(const std::vector<Connection>& channels, Deadline deadline) {
    SocketServer none;
    present_ =
        present_ && job_.serve_until_input(server_ ? *server_ : none, answer_, channels, deadline);
  }

  /// Nothing if that job has left the queue, or can't answer. One at its head may be busy with a
  /// slow driver.
  std::optional<std::string> hear(const std::string& name, std::vector<Connection>& connection) {
    const Deadline deadline =
        Clock::now() +
        (silent_.contains(name) ? 50ms : std::chrono::milliseconds(wanted_.deadline_ms) + 1s);
    const int keeper = connection.front().peer().value_or(ucred{}).pid;
    while (present_ && Clock::now() < deadline) {
      serve_until_input(connection, std::min(deadline, Clock::now() + tick));
      if (auto answer = connection.front().receive(); answer || connection.front().closed())
        return answer;
      if (read_process(keeper).value_or(Ancestor()).stopped) break;
    }
    silent_.insert(name);
    return std::nullopt;
  }

  /// Those that no job ahead wants.
  std::vector<Device> gpus_left_by_queue(const std::vector<std::string>& names) {
    std::vector<Device> left = wanted_.gpus;
    const std::string prefix = queue_prefix(wanted_.registry);
    for (auto name = names.rbegin(); name != names.rend() && !left.empty(); ++name) {
      auto channel = name->starts_with(prefix) && *name < prefix + wanted_.place
                         ? Connection::connect(*name)
                         : std::nullopt;
      if (!channel) continue;
      std::vector<Connection> connection;
      connection.push_back(std::move(*channel));
      const LeaseInfo ahead = parse_lease_info(hear(*name, connection));
      const auto& among = ahead.among;
      const auto is_wanted = [&](const Device& gpu) {
        const auto units = lease_units(gpu);
        return std::ranges::find_first_of(units, among) != units.end();
      };
      if (std::erase_if(left, is_wanted) == 0) continue;
      undecided_ = undecided_ || ahead.choosing;
      watched_.push_back(std::move(connection.front()));
    }
    return left;
  }

  std::vector<GpuUser> holders_of(const Device& gpu, const std::vector<std::string>& names,
                                  std::vector<Connection>& connections) const {
    std::vector<GpuUser> holders;
    for (const LeaseInfo& info : leases_on(gpu, wanted_.registry, names, connections, false))
      holders.push_back({info, true});
    return holders;
  }

  /// Drops those that have no room beside the driver's processes.
  void ask_driver(std::vector<GpuUse>& free) {
    const Helpers helpers{"/proc/self/exe", environment_,
                          std::chrono::milliseconds(wanted_.deadline_ms)};
    users_ = query_users(files_, helpers, wanted_.gpus);
    // A notebook still has its context from an earlier lease, and a parent may wait for this job.
    std::vector<Ancestor> family{{wanted_.info.pid.value_or(0), ""}};
    if (!wanted_.within.empty())
      std::ranges::copy(read_ancestors(family.front().pid), std::back_inserter(family));
    std::erase_if(users_.contexts, [&](const GpuUsers::Context& context) {
      const bool own = std::ranges::count(family, context.pid, &Ancestor::pid) > 0;
      if (own) users_.compute_bytes.erase(context.gpu_id);
      return own;
    });
    for (GpuUse& use : free) add_processes(use, users_);
    std::erase_if(free, [&](const GpuUse& use) {
      return users_.late || !has_room(use, wanted_.info.memory_bytes);
    });
  }

  std::vector<Device> try_to_take(SocketServer& claims) {
    watched_.clear();
    retry_ = Deadline::max();
    undecided_ = false;
    const auto names = socket_names(wanted_.registry + "/");
    const auto left = gpus_left_by_queue(names);
    at_head_ = !left.empty();
    if (left.size() < count_) return {};
    std::vector<GpuUse> free;
    for (const Device& gpu : left) {
      GpuUse use{gpu, holders_of(gpu, names, watched_)};
      if (has_room(use, wanted_.info.memory_bytes)) free.push_back(std::move(use));
    }
    // Nothing tells of a process that ends with no lease. An ended lease's memory is free within a
    // fifth of a second (driver 580), so the first looks are quick.
    pause_ = std::min<Clock::duration>(pause_ * 3 / 2, 1s);
    retry_ = Clock::now() + (free.size() < count_ ? heartbeat : pause_);
    if (wanted_.asks_driver && free.size() >= count_) ask_driver(free);
    if (free.size() < count_ || !present_ || job_.stopped()) return {};
    auto gpus = choose_for_lease(wanted_.machine, std::move(free), count_);
    if (std::ranges::all_of(gpus, [&](const Device& gpu) { return claim(gpu, claims); }))
      return gpus;
    const SocketServer given_up = std::exchange(claims, {});
    undecided_ = ++races_lost_ < 4;
    return {};
  }

  /// Takes a slot, and then calls all the others. Of two jobs that do so at once, at least one sees
  /// the other, so no lock is needed that a stopped process could keep.
  bool claim(const Device& gpu, SocketServer& claims) const {
    const bool shares = wanted_.info.memory_bytes.has_value();
    std::vector<std::string> others;
    for (const std::string& unit : lease_units(gpu)) {
      const std::string prefix = claim_prefix(wanted_.registry, unit);
      bool taken = false;
      for (int slot = 0; slot <= limits::leases_on_a_gpu; ++slot) {
        const std::string name = prefix + std::to_string(slot);
        if (!taken && shares == (slot > 0) && claims.open(name)) {
          taken = true;
        } else {
          others.push_back(name);
        }
      }
      if (!taken) return false;
    }
    std::vector<Connection> connections;
    GpuUse use{gpu, holders_of(gpu, others, connections)};
    if (wanted_.asks_driver) add_processes(use, users_);
    return has_room(use, wanted_.info.memory_bytes);
  }

  /// Says whether all that are ahead still answer.
  bool queue_is_alive() {
    for (const Connection& channel : watched_) channel.send("");
    const Deadline deadline = Clock::now() + 1s;
    return std::ranges::all_of(
        watched_, [&](Connection& channel) { return channel.receive(deadline).has_value(); });
  }

  void sleep_until_change() {
    while (present_ && Clock::now() < retry_) {
      serve_until_input(watched_, std::min(retry_, Clock::now() + (at_head_ ? tick : heartbeat)));
      if (job_.stopped()) {
        // It gets its place back when it goes on.
        server_.reset();
        while (present_ && job_.stopped()) serve_until_input({}, Clock::now() + tick);
        return;
      }
      if (std::ranges::any_of(watched_, [](Connection& channel) {
            return channel.receive() || channel.closed();
          })) {
        pause_ = first_pause;
        return;
      }
      if (!at_head_ && !queue_is_alive()) return;
    }
  }

  static constexpr Clock::duration first_pause = 10ms;

  const LeaseRequest& wanted_;
  JobProcess& job_;
  std::string answer_;
  std::size_t count_;
  Environment environment_;
  Files files_;
  std::optional<SocketServer> server_;
  std::vector<Connection> watched_;  // the jobs ahead, and the holders
  std::set<std::string> silent_;
  GpuUsers users_;
  Deadline retry_;
  Clock::duration pause_ = first_pause;
  bool present_ = true;
  bool at_head_ = false;
  bool undecided_ = false;  // only a job that is still choosing is in the way
  int races_lost_ = 0;
};

}  // namespace

std::vector<Device> wait_for_gpus(const LeaseRequest& wanted, JobProcess& job,
                                  SocketServer& claims) {
  return QueueWaiter(wanted, job).wait(claims);
}

}  // namespace gpuseat
