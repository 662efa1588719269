// This header is not part of the API. It declares the library functions that gpuseat/mpi.hpp calls.
#pragma once

#include <gpuseat/gpuseat.h>

#include <string>

#include <gpuseat/seat.hpp>

namespace gpuseat::detail {

/// Returns the calling rank's seat, as gpuseat_take_seat_in_group() does.
GPUSEAT_CPP_API Seat take_seat_in_group(const gpuseat_group& group, const SeatOptions& options);

/// Returns the same JSON as record(), but with the ranks and sizes that MPI reports.
GPUSEAT_CPP_API std::string record_of_rank(int rank, int size, int local_rank, int local_size,
                                           const RecordOptions& options);

}  // namespace gpuseat::detail
