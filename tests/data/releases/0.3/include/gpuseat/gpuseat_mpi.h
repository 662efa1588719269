/** @file
 * Defines seats for the ranks of an MPI communicator, in C99 and later.
 * The code is all in this header, so it uses the MPI library that the program is built with.
 */
#pragma once

#include <gpuseat/gpuseat.h>
#include <mpi.h>

/* NOLINTBEGIN(modernize-*): this header is C. */

/** @cond */
/* The names with "detail" are not part of the API. */
typedef struct {
  MPI_Comm all;
  MPI_Comm node;
} gpuseat_detail_comms;

static inline int gpuseat_detail_lowest(void* comms, int value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MIN, ((gpuseat_detail_comms*)comms)->all);
  return value;
}

static inline void gpuseat_detail_broadcast(void* comms, char* bytes, int count, int root) {
  MPI_Bcast(bytes, count, MPI_BYTE, root, ((gpuseat_detail_comms*)comms)->all);
}

static inline void gpuseat_detail_gather(void* comms, const char* own, int count, char* all) {
  MPI_Allgather(own, count, MPI_BYTE, all, count, MPI_BYTE, ((gpuseat_detail_comms*)comms)->node);
}

/* Returns the group of comms->all, and creates comms->node, which gpuseat_detail_close() frees.
 * A null communicator or an intercommunicator gives an empty group, which the library rejects.
 */
static inline gpuseat_group gpuseat_detail_open(gpuseat_detail_comms* comms) {
  gpuseat_group group = {
      0, 0, 0, comms, gpuseat_detail_lowest, gpuseat_detail_broadcast, gpuseat_detail_gather};
  int unusable = comms->all == MPI_COMM_NULL;
  if (!unusable) MPI_Comm_test_inter(comms->all, &unusable);
  if (unusable) return group;
  MPI_Comm_rank(comms->all, &group.rank);
  MPI_Comm_split_type(comms->all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comms->node);
  MPI_Comm_rank(comms->node, &group.local_rank);
  MPI_Comm_size(comms->node, &group.local_size);
  return group;
}

static inline void gpuseat_detail_close(gpuseat_detail_comms* comms) {
  if (comms->node != MPI_COMM_NULL) MPI_Comm_free(&comms->node);
}
/** @endcond */

/** Sets `*seats` to a list whose seat 0 is the seat of the calling rank of `comm`, or to NULL after
 * a failure. Free the list with gpuseat_seats_free(). `options` can be NULL.
 *
 * The call is collective, so every rank of `comm` must make it. The ranks of each node compare
 * their GPUs by identity. A communicator that has only some of a node's ranks leaves the other
 * ranks their GPUs (docs/library.md).
 * @return If any rank fails, every rank returns the status of the lowest rank that failed. The
 *   statuses are those of gpuseat_take_seat_with(). `MPI_COMM_NULL` or an intercommunicator is
 *   ::GPUSEAT_BAD_ARGUMENT.
 */
static inline gpuseat_status gpuseat_take_seat_comm(MPI_Comm comm, const gpuseat_options* options,
                                                    gpuseat_seats** seats) {
  gpuseat_detail_comms comms = {comm, MPI_COMM_NULL};
  const gpuseat_group group = gpuseat_detail_open(&comms);
  const gpuseat_status status = gpuseat_take_seat_in_group(&group, options, seats);
  gpuseat_detail_close(&comms);
  return status;
}
/* NOLINTEND(modernize-*) */
