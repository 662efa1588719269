// The library's calls, for C++, C and Python alike. gpuseat.hpp says what each does.
#pragma once

#include <gpuseat/gpuseat.hpp>

#include "seat/seating.hpp"

namespace gpuseat::api {

/// A caller's options.
struct CallOptions {
  Choices choices;
  Language language = Language::cpp;
};

Discovery discover(const CallOptions& given);
Wiring topo(const CallOptions& given);
/// In GB/s; none if that is unknown.
std::optional<double> link_between(int ordinal, int peer, const CallOptions& given);
DeviceCount device_count(const CallOptions& given);
int require_gpus(int wanted, int runtime_version, const CallOptions& given);
void check_order(const CallOptions& given);
Plan plan(int ranks, const CallOptions& given);
Seat take_seat(const CallOptions& given);

Lease lease(const CallOptions& given, const std::function<bool()>& interrupted);

/// MPI's word for a rank's numbers.
struct Numbers {
  int rank, size, local_rank, local_size;
};
std::string record(const CallOptions& given, const std::optional<Numbers>& numbers = {});
std::string write_record(const std::string& folder, const CallOptions& given);

/// Starts take_seat() by scanning the node. With `numbered_later`, it is no error that the launcher
/// gives no local rank, because the ranks of a communicator number themselves.
Seating begin_seat(const CallOptions& given, bool numbered_later);
/// Finishes take_seat(), and remembers the seat for record().
Seat finish_seat(Seating& seating, const Peers& peers);

}  // namespace gpuseat::api
