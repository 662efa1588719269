// A rank's side.
#include <unistd.h>

#include <algorithm>

#include "discovery/rules/visibility.hpp"
#include "discovery/scan_node.hpp"
#include "launcher/scheduler.hpp"
#include "os/command.hpp"
#include "os/process.hpp"
#include "os/sockets.hpp"
#include "seat/mps.hpp"

namespace gpuseat {
namespace {

Error no_service(const std::string& why, std::string fix) {
  return {"no-mps"_code,
          fmt::format("Ranks that share a GPU will take turns on it, since {}.", why),
          std::move(fix)};
}

/// The daemon's own mask renumbers the GPUs, so both sides must name them by UUID.
std::string uuid_mask(const std::vector<Device>& gpus) {
  if (std::ranges::any_of(gpus, [](const Device& gpu) { return gpu.uuid.empty(); }))
    throw no_service("MPS needs the GPUs' UUIDs, which can't be read here", "Run gpuseat doctor.");
  return join(gpus, ",", [](const Device& gpu) { return gpu.uuid; });
}

/// Starts the service unless another rank has, and gives its pipe directory.
std::string join_service(const std::string& name, int pid, const Helpers& helpers,
                         const MpsTraits& mps) {
  // A keeper that is just ending hangs up, and then the name is free again.
  while (Clock::now() < helpers.deadline) {
    std::optional<Connection> keeper;
    if (const Descriptor listener = listen_under(name)) {
      keeper = Connection::connect(name);
      start_detached(helpers, "mps", listener.get());
    } else {
      keeper = Connection::connect(name);
    }
    const auto owner = keeper ? keeper->peer() : std::nullopt;
    if (!keeper || !owner) continue;
    if (owner->uid != ::geteuid())
      throw no_service("another user holds the name of its MPS service", "Start the job again.");
    keeper->send(std::to_string(pid), true);
    const std::string answer = keeper->receive(helpers.deadline).value_or("");
    std::string rest = answer.substr(answer.find(' ') + 1);
    if (answer.starts_with("ready ")) return rest;
    if (answer.starts_with("failed "))
      throw no_service("MPS failed: " + escaped(rest),
                       fmt::format("Try it by hand: {} -f", mps.control_program));
  }
  throw no_service("MPS did not answer within " + helpers.timeout_text(),
                   "Allow longer with --deadline.");
}

void export_service(const Request& request, Scan& scan, const Identity& self, Seat& seat) {
  const VendorTraits& traits = traits_of(scan.vendor);
  if (traits.mps == nullptr || !scan.machine.live())
    throw no_service(traits.mps == nullptr ? fmt::format("{} GPUs have no MPS", traits.title)
                                           : "a machine file's node has no MPS",
                     "Leave out --mps.");
  const MpsTraits& mps = *traits.mps;
  if (find_program(mps.control_program, request.environment()).empty())
    throw no_service(fmt::format("{} is not on PATH", mps.control_program),
                     fmt::format("It comes with the driver; a container must be given it, and {}.",
                                 mps.server_program));
  if (std::ranges::count(scan.granted_gpus(), "", &Device::uuid) > 0) add_details(scan, request);
  const View view = under_variables(scan, seat.env).view();
  std::vector<Device> seen;
  for (const std::size_t row : view.visible) seen.push_back(view.gpus[row]);
  // A server can use only one MIG slice.
  const std::string served =
      uuid_mask(std::ranges::any_of(seen, &Device::mig) ? seen : scan.granted_gpus());
  const std::string own = uuid_mask(seen);

  Helpers helpers = request.helpers;
  helpers.environment.set(traits.masks.front(), served);
  auto gpus = split(served, ',');
  std::ranges::sort(gpus);
  // A pid means nothing to a keeper in another PID namespace.
  const std::string launch = fmt::format("{} {} {} {} {} {}", ::geteuid(), scan.machine.host,
                                         launch_name(self, scan.machine.host), launch_of(self),
                                         join(gpus, ","), Files().link_target("/proc/self/ns/pid"));
  const std::string folder =
      join_service(private_socket_prefix(machine_socket_prefix(request.files) + launch) + "/mps",
                   self.process.pid, helpers, mps);
  if (!Files().exists(folder))
    throw no_service(
        fmt::format("the MPS service's folder {} can't be seen from this rank", shell_word(folder)),
        "Give the node's ranks one TMPDIR.");
  seat.env[mps.pipe_variable] = folder;
  seat.env[traits.masks.front()] = own;
}

}  // namespace

void share_through_mps(const Request& request, Scan& scan, Identity self, Decision& decision) {
  Seat& seat = decision.plan.seats.front();
  // A site's default is for the jobs that share, and must cost the others nothing.
  const bool needless = request.settings.origin_of("--mps") == Origin::site &&
                        decision.sharing_summary.empty() &&
                        !binds_tasks_together(scan.environment, seat.local_size.value_or(1));
  if (seat.gpus.empty() || scan.view().mps || needless) return;
  if (self.process.ancestors.empty()) self.process.ancestors = read_ancestors(self.process.pid);
  export_service(request, scan, self, seat);
}

}  // namespace gpuseat
