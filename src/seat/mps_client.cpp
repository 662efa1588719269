// This file is the client side of the protocol in mps.hpp, by which a rank joins an MPS service.
#include <unistd.h>

#include <algorithm>

#include "discovery/rules/visibility.hpp"
#include "discovery/scan_node.hpp"
#include "launcher/scheduler.hpp"
#include "os/command.hpp"
#include "os/daemon.hpp"
#include "os/process.hpp"
#include "os/sockets.hpp"
#include "seat/mps.hpp"

namespace gpuseat {
namespace {

Error mps_error(const std::string& why, std::string fix) {
  return {"no-mps"_code,
          fmt::format("Ranks that share a GPU will take turns on it, since {}.", why),
          std::move(fix)};
}

/// Returns the GPUs' UUIDs as a value for CUDA_VISIBLE_DEVICES. The MPS daemon's own mask renumbers
/// the GPUs for its clients, so both the daemon and the clients must name GPUs by UUID.
std::string uuid_mask(const std::vector<Device>& gpus) {
  if (std::ranges::any_of(gpus, [](const Device& gpu) { return gpu.uuid.empty(); }))
    throw mps_error("MPS needs the GPUs' UUIDs, which can't be read", "Run gpuseat doctor.");
  return join(gpus, ",", [](const Device& gpu) { return gpu.uuid; });
}

/// Joins the MPS service at the socket `name`, and starts it first unless another rank has. Returns
/// the service's pipe directory, or throws if the service fails or does not answer.
std::string join_service(const std::string& name, int pid, const Helpers& helpers,
                         const MpsTraits& mps) {
  // A service that is shutting down closes the connection without a reply. Its socket name is then
  // free again, so the loop retries.
  while (Clock::now() < helpers.deadline) {
    Descriptor listener = listen_on(name);
    auto keeper = Connection::connect(name, helpers.deadline);
    if (listener) start_detached(helpers, "mps", listener.get());
    // The rank closes its copy of the listening socket, so that the name is freed when the service
    // ends.
    listener = Descriptor();
    const auto owner = keeper ? keeper->peer() : std::nullopt;
    if (!keeper || !owner) continue;
    if (owner->uid != ::geteuid())
      throw mps_error("another user holds the MPS service's socket name", "Start the job again.");
    keeper->send(std::to_string(pid), true);
    const std::string answer = keeper->receive(helpers.deadline).value_or("");
    std::string rest = answer.substr(answer.find(' ') + 1);
    if (answer.starts_with("ready ")) return rest;
    if (answer.starts_with("failed "))
      throw mps_error("MPS failed: " + escaped(rest),
                      fmt::format("Start MPS by hand to see why: {} -f", mps.control_program));
  }
  throw mps_error("MPS did not answer within " + helpers.timeout_text(),
                  "Allow more time with --deadline.");
}

void export_service(const Request& request, Scan& scan, const Identity& self, Seat& seat) {
  const VendorTraits& traits = traits_of(scan.vendor);
  if (traits.mps == nullptr || !scan.machine.live())
    throw mps_error(traits.mps == nullptr ? fmt::format("{} GPUs have no MPS", traits.title)
                                          : "MPS can't run on a node from a machine file",
                    "Leave out --mps.");
  const MpsTraits& mps = *traits.mps;
  if (find_program(mps.control_program, request.environment()).empty())
    throw mps_error(fmt::format("{} is not on PATH", mps.control_program), mps.missing_fix);
  if (std::ranges::count(scan.granted_gpus(), "", &Device::uuid) > 0) add_details(scan, request);
  const auto visible_gpus = with_variables(scan, seat.env).view().visible_gpus();
  // An MPS server can use only one MIG slice, so with MIG it serves only the GPUs that this rank
  // sees. Otherwise it serves all the GPUs that the job may use.
  const std::string served = uuid_mask(
      std::ranges::any_of(visible_gpus, &Device::mig) ? visible_gpus : scan.granted_gpus());
  const std::string own = uuid_mask(visible_gpus);

  Helpers helpers = request.helpers;
  helpers.environment.set(traits.masks.front(), served);
  auto gpus = split(served, ',');
  std::ranges::sort(gpus);
  // `launch` determines which ranks share a service. It includes the PID namespace, because the
  // service tracks ranks by pid, and a pid is meaningless in another namespace.
  const std::string launch = fmt::format(
      "{} {} {} {} {} {}", ::geteuid(), scan.machine.host, launch_name(self, scan.machine.host),
      launcher_process_id(self), join(gpus, ","), Files().link_target("/proc/self/ns/pid"));
  const std::string folder =
      join_service(private_socket_prefix(machine_socket_prefix(request.files) + launch) + "/mps",
                   self.process.pid, helpers, mps);
  if (!Files().exists(folder))
    throw mps_error(fmt::format("the MPS service's folder {} can't be seen from this rank",
                                shell_quote(folder)),
                    "Give all the node's ranks the same TMPDIR.");
  seat.env[mps.pipe_variable] = folder;
  seat.env[traits.masks.front()] = own;
}

}  // namespace

void share_through_mps(const Request& request, Scan& scan, Identity self, Decision& decision) {
  Seat& seat = decision.plan.seats.front();
  // If --mps comes only from the administrator's defaults, MPS is skipped for jobs whose ranks
  // share no GPU, so that it costs those jobs nothing.
  const bool unneeded = request.settings.origin_of("--mps") == Origin::site &&
                        decision.sharing_summary.empty() &&
                        !binds_tasks_together(scan.environment, seat.local_size.value_or(1));
  if (seat.gpus.empty() || scan.view().mps || unneeded) return;
  if (self.process.ancestors.empty()) self.process.ancestors = read_ancestors(self.process.pid);
  export_service(request, scan, self, seat);
}

}  // namespace gpuseat
