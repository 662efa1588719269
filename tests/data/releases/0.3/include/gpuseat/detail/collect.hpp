// This header is not part of the API. It defines MPI collectives in which the failure of one rank
// makes every rank throw, so that no rank waits forever.
#pragma once

#include <mpi.h>

#include <climits>
#include <string>
#include <vector>

#include <gpuseat/finding.hpp>

namespace gpuseat::detail {

/// Calls `step` on every rank, and returns the text that it returned on this rank. If `step` throws
/// on any rank, every rank throws the error of the lowest such rank.
template <typename Step>
std::string all_or_none(MPI_Comm comm, Step step) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  std::string text;
  int failed = rank;
  try {
    text = step();
    failed = INT_MAX;
  } catch (const Error& error) {
    text = error.code() + '\0' + error.finding().message + '\0' + error.finding().fix;
  } catch (const std::exception& error) {
    text = std::string("internal-error") + '\0' + error.what() + '\0';
  }
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MIN, comm);
  if (failed == INT_MAX) return text;

  int length = static_cast<int>(text.size());
  MPI_Bcast(&length, 1, MPI_INT, failed, comm);
  text.resize(static_cast<std::size_t>(length));
  MPI_Bcast(text.data(), length, MPI_CHAR, failed, comm);
  const std::size_t message = text.find('\0') + 1;
  const std::size_t fix = text.rfind('\0') + 1;
  throw Error(text.substr(0, message - 1),
              "Rank " + std::to_string(failed) + ": " + text.substr(message, fix - message - 1),
              text.substr(fix));
}

/// As the `root` of collect(), `every_rank` sends the result to all ranks.
inline constexpr int every_rank = -1;

/// Returns every rank's `text`, in rank order, on `root`. The other ranks get an empty vector.
inline std::vector<std::string> collect(MPI_Comm comm, const std::string& text, int root) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const int length = static_cast<int>(text.size());
  std::vector<int> lengths(static_cast<std::size_t>(size));
  MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, comm);
  std::vector<int> starts;
  int total = 0;
  for (const int each : lengths) {
    if (each > INT_MAX - total)
      throw Error("bad-usage", "The ranks' records pass MPI's limit of 2 GiB.",
                  "Have each rank call write_record().");
    starts.push_back(total);
    total += each;
  }
  const bool receives = root == every_rank || root == rank;
  std::string all(receives ? static_cast<std::size_t>(total) : 0, '\0');
  if (root == every_rank) {
    MPI_Allgatherv(text.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(),
                   MPI_CHAR, comm);
  } else {
    MPI_Gatherv(text.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(), MPI_CHAR,
                root, comm);
  }
  std::vector<std::string> texts;
  for (std::size_t at = 0; receives && at < lengths.size(); ++at) {
    texts.push_back(
        all.substr(static_cast<std::size_t>(starts[at]), static_cast<std::size_t>(lengths[at])));
  }
  return texts;
}

/// Calls `step` as all_or_none() does, and returns every rank's text on every rank.
template <typename Step>
std::vector<std::string> share(MPI_Comm comm, Step step) {
  return collect(comm, all_or_none(comm, step), every_rank);
}

}  // namespace gpuseat::detail
