// These templates convert values to and from JSON, using each type's fields() overload. This header
// is slow to compile, so include it only where JSON is built or parsed.
#pragma once

#include <functional>
#include <gpuseat/cpu_set.hpp>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>

#include "base/enums.hpp"
#include "base/fields.hpp"

namespace gpuseat {

/// Json is the type for writing JSON. It keeps keys in the order of their insertion.
using Json = nlohmann::ordered_json;
/// ParsedJson is the type for reading JSON. It does not keep the order of keys, because that would
/// make parsing a large object take quadratic time.
using ParsedJson = nlohmann::json;

/// Converts `value` to JSON. An unset optional, an empty string, infinity and NaN become null.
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
    // Keep empty strings here: an environment variable that is empty differs from an unset one.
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

/// Returns true if `json` is a whole number that is not negative and that fits in an `Integer`.
template <typename Integer>
bool is_whole_number(const ParsedJson& json) {
  return json.is_number_unsigned() && std::in_range<Integer>(json.get<std::uint64_t>());
}

/// Reads `json` into `value`. A null leaves `value` unchanged, and an absent key leaves its member
/// unchanged. `key` names the value in error messages. Throws Error or the JSON library's exception
/// if the JSON does not match the type, or if a list has more than `longest_list` entries.
template <typename Value>
void read_json(const ParsedJson& json, const char* key, std::size_t longest_list, Value& value) {
  if (json.is_null()) return;
  if constexpr (std::is_same_v<Value, std::string>) {
    value = json.is_number() ? json.dump() : json.get<std::string>();
  } else if constexpr (std::is_same_v<Value, double> || std::is_same_v<Value, bool>) {
    json.get_to(value);
  } else if constexpr (std::is_integral_v<Value>) {
    if (!is_whole_number<Value>(json))
      throw usage_error(fmt::format("\"{}\" is not a whole number in range.", key), "");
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
      throw usage_error(fmt::format("\"{}\" has more than {} entries.", key, longest_list), "");
    for (const ParsedJson& item : json.get_ref<const ParsedJson::array_t&>())
      read_json(item, key, longest_list, value.emplace_back());
  } else {
    fields(Of<Value>(), [&](const char* name, auto member) {
      if (const auto found = json.find(name); found != json.end())
        read_json(*found, name, longest_list, std::invoke(member, value));
    });
  }
}

/// Serialises `json` as pure ASCII, so that the text can't contain terminal control sequences, and
/// because hwloc drops other bytes from the XML that it saves. Invalid UTF-8 becomes U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace gpuseat
