#pragma once

#include <optional>
#include <string>

#include "model/view.hpp"

namespace gpuseat {

/// The valid mask that a flawed one was probably meant to be. Nothing if it names no GPU that is
/// here.
std::optional<std::string> intended_mask(const MaskReading& mask, const View& view);

}  // namespace gpuseat
