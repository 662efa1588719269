// Values as JSON and back, by their lists of fields. This header is heavy: include it only to build
// or to read a document.
#pragma once

#include <functional>
#include <gpuseat/cpu_set.hpp>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "base/enums.hpp"
#include "base/fields.hpp"

namespace gpuseat {

/// For writing. It keeps the order of keys.
using Json = nlohmann::ordered_json;
/// For reading, where ordered keys would make a large object take quadratic time.
using ParsedJson = nlohmann::json;

/// Unknown is null, never 0 or "". So are inf and NaN.
template <typename Value>
Json json_of(const Value& value) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return value.empty() ? Json() : Json(value);
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return value;
  } else if constexpr (std::is_enum_v<Value>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<Value, CpuSet>) {
    return json_of(value.to_string());
  } else if constexpr (Optional<Value>) {
    return value ? json_of(*value) : Json();
  } else if constexpr (Dictionary<Value>) {
    // A variable that is set and empty differs from one that is unset.
    Json object = Json::object();
    for (const auto& [name, entry] : value) {
      const std::optional<std::string> text = entry;
      object[name] = text ? Json(*text) : Json();
    }
    return object;
  } else if constexpr (List<Value>) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(json_of(item));
    return list;
  } else {
    Json object;
    fields(Of<Value>(), [&](const char* key, auto member) {
      object[key] = json_of(std::invoke(member, value));
    });
    return object;
  }
}

/// Leaves `value` as it is for null, and a field as it is if its key is absent. `key` is for
/// messages. Throws Error or the JSON library's exception if the JSON does not fit.
template <typename Value>
void read_json(const ParsedJson& json, const char* key, std::size_t longest_list, Value& value) {
  if (json.is_null()) return;
  if constexpr (std::is_same_v<Value, std::string>) {
    value = json.is_number() ? json.dump() : json.get<std::string>();
  } else if constexpr (std::is_same_v<Value, double> || std::is_same_v<Value, bool>) {
    json.get_to(value);
  } else if constexpr (std::is_integral_v<Value>) {
    if (!json.is_number_unsigned() || !std::in_range<Value>(json.get<std::uint64_t>()))
      throw usage_error(fmt::format("Its \"{}\" is not a whole number in range.", key), "");
    json.get_to(value);
  } else if constexpr (std::is_enum_v<Value>) {
    value = parse_choice<Value>(key, json.get<std::string>());
  } else if constexpr (std::is_same_v<Value, CpuSet>) {
    value = CpuSet::parse(json.get<std::string>());
  } else if constexpr (Optional<Value>) {
    read_json(json, key, longest_list, value.emplace());
  } else if constexpr (Dictionary<Value>) {
    for (const auto& [name, entry] : json.get_ref<const ParsedJson::object_t&>())
      read_json(entry, key, longest_list, value[name]);
  } else if constexpr (List<Value>) {
    if (json.size() > longest_list)
      throw usage_error(fmt::format("Its \"{}\" has more than {} entries.", key, longest_list), "");
    for (const ParsedJson& item : json.get_ref<const ParsedJson::array_t&>())
      read_json(item, key, longest_list, value.emplace_back());
  } else {
    fields(Of<Value>(), [&](const char* name, auto member) {
      if (const auto found = json.find(name); found != json.end())
        read_json(*found, name, longest_list, std::invoke(member, value));
    });
  }
}

/// In ASCII, so that it can't steer a terminal, and since hwloc drops other bytes from a snapshot.
/// Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace gpuseat
