// The library's calls, for C++, C and Python alike. gpuseat.hpp says what each does.
#pragma once

#include <gpuseat/gpuseat.hpp>

#include "discovery/request.hpp"
#include "launcher/peers.hpp"

namespace gpuseat::api {

/// A caller's options.
struct Given {
  Choices choices;
  Language language = Language::cpp;
};

Discovery discover(const Given& given);
Wiring topo(const Given& given);
/// In GB/s; none if that is unknown.
std::optional<double> link_between(int ordinal, int peer, const Given& given);
DeviceCount device_count(const Given& given);
int require_gpus(int wanted, int runtime_version, const Given& given);
void check_order(const Given& given);
Plan plan(int ranks, const Given& given);
Seat take_seat(const Given& given);

Lease lease(const Given& given, const std::function<bool()>& interrupted);

/// MPI's word for a rank's numbers.
struct Numbers {
  int rank, size, local_rank, local_size;
};
std::string record(const Given& given, const std::optional<Numbers>& numbers = {});
std::string write_record(const std::string& folder, const Given& given);

/// The process keeps its variables, and selects the GPU by its present ordinal.
inline void select_by_ordinal(Seat& seat) {
  seat.env.clear();
  if (!seat.gpus.empty()) seat.device = seat.gpus.front().ordinal.value_or(-1);
}

/// take_seat() in two halves, between which the ranks of a node exchange their offers.
class SeatInProgress {
 public:
  /// With `numbered_later`, a rank whose launcher does not number it is no error.
  SeatInProgress(const Given& given, bool numbered_later);

  [[nodiscard]] Peers launchers_peers() const;
  [[nodiscard]] std::pair<Offer, Peers> offer() const;
  void restart_deadline() { request_.helpers = request_.helpers.restarted(); }
  Seat take(const Peers& peers);

 private:
  Request request_;
  Identity self_;
  Survey survey_;
};

}  // namespace gpuseat::api
