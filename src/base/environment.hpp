#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace gpuseat {

/// Changes to variables. A name with no value is one to unset.
using Exports = std::map<std::string, std::optional<std::string>>;

/// A process's variables as a value, so that decisions never call getenv.
class Environment {
 public:
  using Variables = std::map<std::string, std::string, std::less<>>;

  Environment() = default;
  Environment(std::initializer_list<Variables::value_type> variables) : variables_(variables) {}

  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const {
    const auto found = variables_.find(name);
    if (found == variables_.end()) return std::nullopt;
    return found->second;
  }
  [[nodiscard]] bool has(std::string_view name) const { return variables_.contains(name); }
  /// Empty if unset.
  [[nodiscard]] std::string_view get(std::string_view name) const {
    return find(name).value_or("");
  }
  [[nodiscard]] const Variables& variables() const { return variables_; }

  /// With no value, unsets.
  void set(const std::string& name, const std::optional<std::string>& value) {
    if (value) {
      variables_[name] = *value;
    } else {
      variables_.erase(name);
    }
  }
  /// Takes "NAME=value". As with getenv, the first entry of a name counts.
  void add_entry(std::string_view entry) {
    const auto equals = entry.find('=');
    if (equals == std::string_view::npos) return;
    variables_.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }

 private:
  Variables variables_;
};

}  // namespace gpuseat
