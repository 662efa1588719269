#include "lease/registry.hpp"

#include <algorithm>

#include "os/process.hpp"

namespace gpuseat {
namespace {

/// Reads the LeaseInfo that the job at the other end of `connection` sends. Returns nothing if that
/// job has ended. The user name is looked up only if `with_user` is true.
std::optional<LeaseInfo> request_lease_info(Connection& connection, bool with_user) {
  const auto answer = connection.receive(Clock::now() + std::chrono::milliseconds(250));
  if (!answer && connection.closed()) return std::nullopt;
  LeaseInfo info = parse_lease_info(answer);
  const auto peer = with_user ? connection.peer() : std::nullopt;
  info.user = peer ? user_name(peer->uid) : "";
  return info;
}

}  // namespace

std::string claim_prefix(const std::string& registry, const std::string& unit) {
  return fmt::format("{}/gpu/{}/", registry, digest_of(unit));
}

LeaseInfo parse_lease_info(const std::optional<std::string>& answer) {
  LeaseInfo info = answer ? from_text<LeaseInfo>(*answer).value_or(LeaseInfo()) : LeaseInfo();
  for (std::string* text : {&info.note, &info.program})
    text->resize(std::min(text->size(), 3 * limits::note_bytes));
  return info;
}

GpuUse leases_on(const Device& gpu, const std::string& registry,
                 const std::vector<std::string>& names, std::vector<Connection>& connections,
                 bool with_users) {
  std::vector<GpuUser> leases;
  for (const std::string& unit : lease_units(gpu)) {
    const std::string prefix = claim_prefix(registry, unit);
    const auto earlier = std::ssize(leases);
    for (const std::string& name : names) {
      auto connection = name.starts_with(prefix) ? Connection::connect(name) : std::nullopt;
      const auto info = connection ? request_lease_info(*connection, with_users) : std::nullopt;
      if (!connection || !info) continue;
      connections.push_back(std::move(*connection));
      // List a lease only once, even if it holds several tiles of the card.
      if (std::none_of(leases.begin(), leases.begin() + earlier, [&](const GpuUser& each) {
            return each.info.pid == info->pid && each.info.since == info->since;
          }))
        leases.push_back({*info, true});
    }
  }
  return {gpu, leases};
}

std::vector<LeaseInfo> read_queue(const std::string& registry) {
  std::vector<LeaseInfo> leases;
  for (const std::string& name : socket_names(queue_prefix(registry))) {
    auto connection = Connection::connect(name);
    if (const auto info = connection ? request_lease_info(*connection, true) : std::nullopt)
      leases.push_back(*info);
  }
  return leases;
}

}  // namespace gpuseat
