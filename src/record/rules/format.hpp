#pragma once

#include "model/json.hpp"
#include "record/rules/fields.hpp"

namespace gpuseat {

/// Returns `record` as a JSON object, without the "schema" key that holds the format's version.
Json record_json(const Record& record);

}  // namespace gpuseat
