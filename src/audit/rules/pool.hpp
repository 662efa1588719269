#pragma once

#include <memory>
#include <set>

namespace gpuseat {

template <typename Value>
using Shared = std::shared_ptr<const Value>;

/// Pool stores one shared, immutable copy of each distinct value. `Less` orders the values.
template <typename Value, typename Less = std::less<Value>>
class Pool {
 public:
  /// Returns the stored copy that equals `value`, and creates that copy if there is none.
  Shared<Value> share(const Value& value) {
    const auto found = values_.find(value);
    return found != values_.end() ? *found
                                  : *values_.insert(std::make_shared<const Value>(value)).first;
  }

 private:
  struct Order {
    using is_transparent = void;  // NOLINT(*-identifier-naming): the standard's name
    static const Value& of(const Value& value) { return value; }
    static const Value& of(const Shared<Value>& value) { return *value; }
    bool operator()(const auto& left, const auto& right) const {
      return Less()(of(left), of(right));
    }
  };
  std::set<Shared<Value>, Order> values_;
};

}  // namespace gpuseat
