#include "record/simdjson/quick_reader.hpp"

#include <simdjson.h>

#include "base/limits.hpp"
#include "record/rules/fields.hpp"

namespace gpuseat {
namespace {

using simdjson::dom::element;

template <typename Value>
void read_element(element json, Value& value);

/// Reads the members of `value` from a JSON object. The object's keys are usually in the order of
/// the members, so each lookup first tries the key that follows the previous match.
template <typename Value>
void read_object(simdjson::dom::object object, Value& value) {
  auto next = object.begin();
  fields(Of<Value>(), [&](const char* key, auto member) {
    auto found = next;
    if (found == object.end() || found.key() != key) {
      found = object.begin();
      while (found != object.end() && found.key() != key) ++found;
    }
    if (found == object.end()) return;
    read_element(found.value(), value.*member);
    next = ++found;
  });
}

/// Converts `json` into `value` by the same rules as read_json(), the general JSON reader. On bad
/// input, it throws an exception that has no explanation for the user.
template <typename Value>
void read_element(element json, Value& value) {
  if (json.is_null()) return;
  if constexpr (std::is_same_v<Value, std::string>) {
    value = json.get_string().value();
  } else if constexpr (std::is_same_v<Value, double> || std::is_same_v<Value, bool>) {
    value = json.get<Value>().value();
  } else if constexpr (std::is_integral_v<Value>) {
    if (!std::in_range<Value>(json.get_uint64().value())) throw std::out_of_range("number");
    value = static_cast<Value>(json.get_uint64().value());
  } else if constexpr (std::is_enum_v<Value>) {
    value = parse_choice<Value>("", json.get_string().value());
  } else if constexpr (std::is_same_v<Value, CpuSet>) {
    value = CpuSet::parse(json.get_string().value());
  } else if constexpr (Optional<Value>) {
    read_element(json, value.emplace());
  } else if constexpr (Dictionary<Value>) {
    const simdjson::dom::object object = json.get_object().value();
    for (const auto [name, entry] : object) read_element(entry, value[std::string(name)]);
  } else if constexpr (List<Value>) {
    const simdjson::dom::array list = json.get_array().value();
    if (list.size() > limits::record_list) throw std::out_of_range("list");
    value.reserve(list.size());
    for (const element item : list) read_element(item, value.emplace_back());
  } else {
    read_object(json.get_object().value(), value);
  }
}

}  // namespace
}  // namespace gpuseat

bool gpuseat_read_record(const char* text, std::size_t size, gpuseat::Record* record) {
  // Leave long text to the general parser, which counts its JSON values. Text within this size
  // can't exceed the limit on values, because each value takes at least one byte.
  if (size > gpuseat::limits::record_values) return false;
  thread_local simdjson::dom::parser parser;
  try {
    const simdjson::dom::element json = parser.parse(text, size).value();
    if (json["host"].error() != simdjson::SUCCESS || json["visible"].error() != simdjson::SUCCESS ||
        json["schema"].get_uint64().value() != 1)
      return false;
    gpuseat::read_element(json, *record);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}
