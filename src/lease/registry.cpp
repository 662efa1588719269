#include "lease/registry.hpp"

#include <algorithm>

#include "os/process.hpp"

namespace gpuseat {
namespace {

/// Nothing if it has ended.
std::optional<LeaseInfo> request_lease_info(Connection& channel, bool with_user) {
  const auto answer = channel.receive(Clock::now() + std::chrono::milliseconds(250));
  if (!answer && channel.closed()) return std::nullopt;
  LeaseInfo info = parse_lease_info(answer);
  const auto peer = with_user ? channel.peer() : std::nullopt;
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

std::vector<LeaseInfo> leases_on(const Device& gpu, const std::string& registry,
                                 const std::vector<std::string>& names,
                                 std::vector<Connection>& connections, bool with_users) {
  std::vector<LeaseInfo> leases;
  for (const std::string& unit : lease_units(gpu)) {
    const std::string prefix = claim_prefix(registry, unit);
    const auto earlier = std::ssize(leases);
    for (const std::string& name : names) {
      auto channel = name.starts_with(prefix) ? Connection::connect(name) : std::nullopt;
      const auto info = channel ? request_lease_info(*channel, with_users) : std::nullopt;
      if (!channel || !info) continue;
      connections.push_back(std::move(*channel));
      // One lease may have all of a card's tiles.
      if (std::none_of(leases.begin(), leases.begin() + earlier, [&](const LeaseInfo& each) {
            return each.pid == info->pid && each.since == info->since;
          }))
        leases.push_back(*info);
    }
  }
  return leases;
}

std::vector<LeaseInfo> read_queue(const std::string& registry) {
  std::vector<LeaseInfo> leases;
  for (const std::string& name : socket_names(queue_prefix(registry))) {
    auto channel = Connection::connect(name);
    if (const auto info = channel ? request_lease_info(*channel, true) : std::nullopt)
      leases.push_back(*info);
  }
  return leases;
}

}  // namespace gpuseat
