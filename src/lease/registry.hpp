// The leases and the queue of one machine, as sockets with these names:
//
//   BOARD/wait/PLACE     a job that waits
//   BOARD/gpu/UNIT/SLOT  a job that holds: slot 0 has the whole GPU, and the others share it
//   BOARD/held/PLACE     a lease, which lasts while those that divide it stay connected
//
// Each answers with its Ticket. Releases that run side by side must agree on all this.
#pragma once

#include "model/lease.hpp"
#include "os/sockets.hpp"

namespace gpuseat {

inline std::string queue_prefix(const std::string& registry) { return registry + "/wait/"; }
inline std::string lease_name(const std::string& registry, const std::string& place) {
  return registry + "/held/" + place;
}
/// To be followed by a slot.
std::string claim_prefix(const std::string& registry, const std::string& unit);

/// With no answer or a damaged one, the job is taken to want all of every GPU.
LeaseInfo parse_lease_info(const std::optional<std::string>& answer);

/// The leases on a GPU, among the listed `names`. Their connections are added to `calls`.
std::vector<LeaseInfo> leases_on(const Device& gpu, const std::string& registry,
                                 const std::vector<std::string>& names,
                                 std::vector<Connection>& connections, bool with_users);

/// In order, with their users.
std::vector<LeaseInfo> read_queue(const std::string& registry);

}  // namespace gpuseat
