// These templates check at compile time that gpuseat's own declarations of a vendor's API match the
// vendor's real header. A test in this folder passes if it compiles.
#pragma once

#include <cstddef>
#include <type_traits>

#include "os/library.hpp"

/// Returns whether the two types are passed to a function in the same way. For pointers, the types
/// that they point to must also have the same size.
template <typename Ours, typename Theirs>
constexpr bool passes_alike() {
  using Pointee = std::remove_pointer_t<Ours>;
  if constexpr (std::is_pointer_v<Ours> && !std::is_void_v<Pointee>) {
    return std::is_pointer_v<Theirs> &&
           sizeof(Pointee) ==
               sizeof(std::remove_pointer_t<Theirs>);  // NOLINT(bugprone-sizeof-expression)
  } else {
    return sizeof(Ours) == sizeof(Theirs) &&
           std::is_floating_point_v<Ours> ==
               std::is_floating_point_v<Theirs>;  // NOLINT(bugprone-sizeof-expression)
  }
}

template <typename... Ours, typename Status, typename... Theirs>
constexpr bool calls_alike(const gpuseat::Entry<Ours...>& /*ours*/,
                           Status (* /*theirs*/)(Theirs...)) {
  return sizeof(Status) == sizeof(unsigned) && (passes_alike<Ours, Theirs>() && ...);
}

#define SAME_CALL(ours, theirs) \
  static_assert(calls_alike(ours, theirs) && std::string_view((ours).name) == #theirs)
#define SAME_FIELD(Ours, our_field, Theirs, their_field) \
  static_assert(sizeof(Ours) == sizeof(Theirs) &&        \
                offsetof(Ours, our_field) == offsetof(Theirs, their_field))
