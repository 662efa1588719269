/// @file
/// Defines seats and records for the ranks of an MPI communicator.
/// The code is all in headers, so it uses the MPI library that the program is built with.
#pragma once

#include <gpuseat/gpuseat_mpi.h>

#include <gpuseat/detail/collect.hpp>
#include <gpuseat/detail/collective_seat.hpp>
#include <gpuseat/gpuseat.hpp>

namespace gpuseat {
namespace detail {

/// An MpiGroup owns the gpuseat_group of a communicator. Its constructor is collective.
struct MpiGroup {
  explicit MpiGroup(MPI_Comm all) : comms{all, MPI_COMM_NULL}, group(gpuseat_detail_open(&comms)) {}
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;
  MpiGroup(MpiGroup&&) = delete;
  MpiGroup& operator=(MpiGroup&&) = delete;
  ~MpiGroup() { gpuseat_detail_close(&comms); }

  gpuseat_detail_comms comms;
  gpuseat_group group;
};

}  // namespace detail

/// Returns the seat, that is the GPUs and CPUs, of the calling rank of `comm`.
/// The call is collective, so every rank of `comm` must make it.
///
/// The ranks of each node compare their GPUs by identity, so the result is right whether each rank
/// sees all the GPUs, some of them, or one. The defaults are those of
/// take_seat(const SeatOptions&), but MPI numbers the ranks. A communicator that has only some of a
/// node's ranks leaves the other ranks their GPUs (docs/library.md).
/// @throws Error If any rank fails, every rank throws the error of the lowest rank that failed,
///   with "Rank N: " before the message. The codes are those of take_seat(const SeatOptions&).
///   `MPI_COMM_NULL` or an intercommunicator is `bad-usage`.
inline Seat take_seat(MPI_Comm comm, const SeatOptions& options = {}) {
  const detail::MpiGroup ranks(comm);
  return detail::take_seat_in_group(ranks.group, options);
}

/// Returns the record() of every rank of `comm`, in rank order, on the rank `root`.
/// The other ranks get an empty vector, and the default root is rank 0. The call is collective, so
/// every rank of `comm` must make it.
/// @throws Error If any rank fails, every rank throws the error of the lowest rank that failed.
///   The code is `bad-usage` if the records together exceed MPI's limit of 2 GiB.
inline std::vector<std::string> gather_records(MPI_Comm comm, int root = 0,
                                               const RecordOptions& options = {}) {
  const detail::MpiGroup ranks(comm);
  const gpuseat_group& group = ranks.group;
  int size = 0;
  MPI_Comm_size(comm, &size);
  const auto own = [&] {
    return detail::record_of_rank(group.rank, size, group.local_rank, group.local_size, options);
  };
  return detail::collect(comm, detail::all_or_none(comm, own), root);
}

}  // namespace gpuseat
