// The pieces that JSON documents share. This header is heavy: include it only to build a document.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "model/machine.hpp"

namespace gpuseat {

using Json = nlohmann::ordered_json;

/// Unknown is null, never 0 or "".
inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json gpu_json(const Gpu& gpu);
Json gpus_json(const std::vector<Gpu>& gpus);
Json findings_json(const Findings& findings);
/// In ASCII, so that it can't steer a terminal. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}
/// `body` between "schema" and "findings", as text.
std::string document(const Json& body, const Findings& findings);

}  // namespace gpuseat
