// These templates convert between an enumerator and its name. Each enumeration lists its names in
// an overload of spellings().
#pragma once

#include "base/findings.hpp"
#include "base/text.hpp"

namespace gpuseat {

template <typename Enum>
const char* name_of(Enum value) {
  return spellings(value).at(static_cast<std::size_t>(value));
}

/// Returns the enumerator that is spelled `name`, or nullopt if there is none.
template <typename Enum>
std::optional<Enum> named(std::string_view name) {
  const auto names = spellings(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (name == names[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// Returns the enumerator that is spelled `text`, or throws a usage error that lists the choices.
/// `name` is the flag, variable or argument that the error message refers to.
template <typename Enum>
Enum parse_choice(std::string_view name, std::string_view text) {
  if (const auto value = named<Enum>(trim(text))) return *value;
  throw usage_error(fmt::format("{} can't be {}.", name, excerpt(text)),
                    fmt::format("Use one of: {}.", join(spellings(Enum{}), ", ")));
}

}  // namespace gpuseat
