#include <nccl.h>

#include "measure/reduction.hpp"

#include "measure/nccl_api.hpp"
#include "same.hpp"

namespace gpuseat {

SAME_CALL(nccl::version, ncclGetVersion);
SAME_CALL(nccl::unique_id, ncclGetUniqueId);
SAME_CALL(nccl::join_ranks, ncclCommInitRank);
SAME_CALL(nccl::all_reduce, ncclAllReduce);
static_assert(static_cast<int>(bench::Element::int8) == ncclInt8);
static_assert(static_cast<int>(bench::Element::uint64) == ncclUint64);
static_assert(static_cast<int>(bench::Element::half) == ncclHalf);
static_assert(static_cast<int>(bench::Element::float32) == ncclFloat);
static_assert(static_cast<int>(bench::Element::float64) == ncclDouble);
static_assert(static_cast<int>(bench::Element::bfloat16) == ncclBfloat16);
static_assert(static_cast<int>(bench::Operation::sum) == ncclSum);
static_assert(static_cast<int>(bench::Operation::prod) == ncclProd);
static_assert(static_cast<int>(bench::Operation::max) == ncclMax);
static_assert(static_cast<int>(bench::Operation::min) == ncclMin);
static_assert(static_cast<int>(bench::Operation::avg) == ncclAvg);

}  // namespace gpuseat
