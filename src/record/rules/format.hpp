#pragma once

#include "model/json.hpp"
#include "record/rules/fields.hpp"

namespace gpuseat {

/// Without "schema".
Json record_json(const Record& record);

}  // namespace gpuseat
