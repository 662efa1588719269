#include "os/protocol.hpp"

#include "model/json.hpp"

namespace gpuseat {

std::string to_line(const Message& message) {
  Json json = json_of(message.fields);
  json["kind"] = message.kind;
  return json_text(json) + "\n";
}

std::optional<Message> from_line(std::string_view line) {
  const ParsedJson json = ParsedJson::parse(line, nullptr, false);
  if (!json.is_object()) return std::nullopt;
  Message message;
  for (const auto& [key, value] : json.items()) {
    if (value.is_string()) message.fields[key] = value.get<std::string>();
  }
  message.kind = message.text("kind");
  return message;
}

}  // namespace gpuseat
