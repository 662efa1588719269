// This header declares the part of nccl.h (2.10 and later) that gpuseat uses. RCCL has the same
// interface. The tests in tests/headers compare these declarations with the real header.
#pragma once

#include <array>

#include "os/library.hpp"

namespace gpuseat::nccl {

using Handle = void*;
using UniqueId = std::array<char, 128>;

inline constexpr Entry<int*> version{"ncclGetVersion"};
inline constexpr Entry<UniqueId*> unique_id{"ncclGetUniqueId"};
inline constexpr Entry<Handle*, int, UniqueId, int> join_ranks{"ncclCommInitRank"};
inline constexpr Entry<const void*, void*, std::size_t, unsigned, unsigned, Handle, Handle>
    all_reduce{"ncclAllReduce"};

}  // namespace gpuseat::nccl
