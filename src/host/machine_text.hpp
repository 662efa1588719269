#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/machine.hpp"

namespace gpuseat {

/// One line of ASCII JSON.
std::string machine_to_text(Machine machine);
/// Nothing if the text is damaged.
std::optional<Machine> machine_from_text(std::string_view text);

}  // namespace gpuseat
