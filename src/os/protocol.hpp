// A helper process reports to its parent in messages, each a flat JSON object on one line. It sends
// each result as soon as it has it, so a hang or a crash loses only the later results.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/fields.hpp"
#include "base/text.hpp"

namespace gpuseat {

/// A Message is one report from a helper process to its parent: a kind and named text fields.
struct Message {
  std::string kind;
  std::map<std::string, std::string> fields{};

  /// Returns the field `key`, or "" if the message has no such field.
  [[nodiscard]] std::string text(const std::string& key) const {
    const auto found = fields.find(key);
    return found != fields.end() ? found->second : "";
  }
  template <typename Number = int>
  [[nodiscard]] std::optional<Number> number(const std::string& key) const {
    return parse_number<Number>(text(key));
  }
  /// Returns the object that set_value() stored in this message, or nullopt if it is absent or
  /// damaged.
  template <typename Value>
  [[nodiscard]] std::optional<Value> value() const {
    return from_text<Value>(text("value"));
  }
  /// Serialises `value` into the message's "value" field.
  template <typename Value>
  Message& set_value(const Value& value) {
    return set("value", to_text(value));
  }
  template <typename Value>
  Message& set(const std::string& key, const Value& value) {
    fields[key] = fmt::format("{}", value);
    return *this;
  }
};

/// A Send is the callback through which a helper process sends a message to its parent.
using Send = std::function<void(const Message&)>;

/// Returns `message` as one line of JSON, including the newline.
std::string to_line(const Message& message);
/// Parses one line as a message. Returns nullopt if the line is not a JSON object, as when a
/// library printed it.
std::optional<Message> from_line(std::string_view line);

}  // namespace gpuseat
