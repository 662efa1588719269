#pragma once

#include "output/json.hpp"
#include "record/record.hpp"

namespace gpuseat {

/// Without "schema" and "findings".
Json record_json(const Record& record);
Json results_json(const Record& record);

}  // namespace gpuseat
