#pragma once

#include <optional>
#include <string>
#include <type_traits>

namespace gpuseat {

/// `fields(Of<Type>(), field)` calls `field(key, member)` for each field of the type.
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

/// One line of ASCII JSON, with the fields of model/fields.hpp.
template <typename Value>
std::string to_text(const Value& value);
/// Nothing if the text is damaged.
template <typename Value>
std::optional<Value> from_text(std::string_view text);

}  // namespace gpuseat
