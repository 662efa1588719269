#pragma once

#include <optional>
#include <string>
#include <type_traits>

namespace gpuseat {

/// Of<Type> is a tag that selects an overload of fields(). Each serialisable type has one:
/// `fields(Of<Type>(), field)` calls `field(json_key, member_pointer)` for each of its members.
template <typename Type>
using Of = std::type_identity<Type>;

template <typename Value>
concept Optional = requires(Value value) {
  value.has_value();
};
template <typename Value>
concept Dictionary = requires {
  typename Value::mapped_type;
};
template <typename Value>
concept List = requires(Value value) {
  value.emplace_back();
};

/// Serialises `value` as one line of ASCII JSON, with the keys that its fields() overload lists.
template <typename Value>
std::string to_text(const Value& value);
/// Parses JSON that to_text() wrote. Returns nullopt if the text is not valid for a Value.
template <typename Value>
std::optional<Value> from_text(std::string_view text);

}  // namespace gpuseat
