#pragma once

namespace gpuseat {

/// A class derives from NonCopyable so that its objects can be neither copied nor moved.
class NonCopyable {
 public:
  NonCopyable() = default;
  NonCopyable(const NonCopyable&) = delete;
  NonCopyable& operator=(const NonCopyable&) = delete;
};

}  // namespace gpuseat
