#pragma once

#include <optional>

#include "model/environment.hpp"
#include "model/names.hpp"

namespace gpuseat {

/// What the caller chose, or else the site's default in `variable`.
template <typename Enum>
std::optional<Enum> setting(std::optional<Enum> chosen, const Environment& environment,
                            const char* variable) {
  const auto value = environment.get(variable);
  if (chosen || value.empty()) return chosen;
  return parse_choice<Enum>(variable, value);
}

}  // namespace gpuseat
