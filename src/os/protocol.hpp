// What a helper process tells its parent: one flat JSON object a line, sent as soon as it is known,
// so that a hang or a crash loses only what was still to come.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/fields.hpp"
#include "base/text.hpp"

namespace gpuseat {

struct Message {
  std::string kind;
  std::map<std::string, std::string> fields{};

  /// Empty if absent.
  [[nodiscard]] std::string text(const std::string& key) const {
    const auto found = fields.find(key);
    return found != fields.end() ? found->second : "";
  }
  template <typename Number = int>
  [[nodiscard]] std::optional<Number> number(const std::string& key) const {
    return parse_number<Number>(text(key));
  }
  /// What carry() was given, or nothing.
  template <typename Value>
  [[nodiscard]] std::optional<Value> value() const {
    return from_text<Value>(text("value"));
  }
  template <typename Value>
  Message& carry(const Value& value) {
    return set("value", to_text(value));
  }
  template <typename Value>
  Message& set(const std::string& key, const Value& value) {
    fields[key] = fmt::format("{}", value);
    return *this;
  }
};

using Send = std::function<void(const Message&)>;

std::string to_line(const Message& message);
/// Nothing for a line that some library printed.
std::optional<Message> from_line(std::string_view line);

}  // namespace gpuseat
