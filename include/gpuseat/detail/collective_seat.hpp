// This header is not part of the API. It declares the library functions that gpuseat/mpi.hpp calls.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <gpuseat/seat.hpp>

namespace gpuseat::detail {

/// A CollectiveSeat takes one rank's seat in two steps, between which the ranks of a node exchange
/// what they see.
class CollectiveSeat {
 public:
  /// Examines this rank's GPUs and CPUs, and returns the text to send to the node's other ranks.
  GPUSEAT_CPP_API std::string offer(const SeatOptions& options);
  /// Returns this rank's seat, and binds the process if the options of offer() request it.
  /// `offers` holds the offer() of every rank on the node, and `own` is this rank's index in it.
  GPUSEAT_CPP_API Seat take(const std::vector<std::string>& offers, int own);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Returns the same JSON as record(), but with the ranks and sizes that MPI reports.
GPUSEAT_CPP_API std::string record_of_rank(int rank, int size, int local_rank, int local_size,
                                           const RecordOptions& options);

}  // namespace gpuseat::detail
