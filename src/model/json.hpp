// Every command prints its JSON through document(). schemas/ describes each document; a later
// release may add keys, but never changes one.
#pragma once

#include "base/json.hpp"
#include "model/fields.hpp"

namespace gpuseat {

/// Returns the text of a JSON object that has a "schema" key, the keys of `body`, and "findings".
std::string document(const Json& body, const Findings& findings);

}  // namespace gpuseat
