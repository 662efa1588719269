/// @file
/// Defines seats and records for the ranks of an MPI communicator.
/// The code is all in headers, so it uses the MPI library that the program is built with.
#pragma once

#include <gpuseat/detail/collect.hpp>
#include <gpuseat/detail/collective_seat.hpp>
#include <gpuseat/gpuseat.hpp>

namespace gpuseat {
namespace detail {

/// NodeRanks owns a communicator of the ranks that share this node. Its constructor is collective.
struct NodeRanks {
  explicit NodeRanks(MPI_Comm all) {
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
  }
  NodeRanks(const NodeRanks&) = delete;
  NodeRanks& operator=(const NodeRanks&) = delete;
  NodeRanks(NodeRanks&&) = delete;
  NodeRanks& operator=(NodeRanks&&) = delete;
  ~NodeRanks() { MPI_Comm_free(&comm); }

  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
};

}  // namespace detail

/// Returns the seat, that is the GPUs and CPUs, of the calling rank of `comm`.
/// The call is collective, so every rank of `comm` must make it.
///
/// The ranks of each node compare their GPUs by identity, so the result is right whether each rank
/// sees all the GPUs, some of them, or one. The defaults are those of
/// take_seat(const SeatOptions&), but MPI numbers the ranks.
/// @throws Error If any rank fails, every rank throws the error of the lowest rank that failed,
///   with "Rank N: " before the message. The codes are those of take_seat(const SeatOptions&).
inline Seat take_seat(MPI_Comm comm, const SeatOptions& options = {}) {
  const detail::NodeRanks node(comm);
  detail::CollectiveSeat collective;
  const std::string offer = detail::all_or_none(comm, [&] { return collective.offer(options); });
  const auto offers = detail::collect(node.comm, offer, detail::every_rank);
  Seat seat;
  detail::all_or_none(comm, [&] {
    seat = collective.take(offers, node.rank);
    return std::string();
  });
  return seat;
}

/// Returns the record() of every rank of `comm`, in rank order, on the rank `root`.
/// The other ranks get an empty vector, and the default root is rank 0. The call is collective, so
/// every rank of `comm` must make it.
/// @throws Error If any rank fails, every rank throws the error of the lowest rank that failed.
///   The code is `bad-usage` if the records together exceed MPI's limit of 2 GiB.
inline std::vector<std::string> gather_records(MPI_Comm comm, int root = 0,
                                               const RecordOptions& options = {}) {
  const detail::NodeRanks node(comm);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const auto own = [&] {
    return detail::record_of_rank(rank, size, node.rank, node.size, options);
  };
  return detail::collect(comm, detail::all_or_none(comm, own), root);
}

}  // namespace gpuseat
