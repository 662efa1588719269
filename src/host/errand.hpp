#pragma once

#include <chrono>
#include <functional>

#include "host/files.hpp"

namespace gpuseat {

/// A yes-or-no question to a kernel driver, which may hang. It is asked by a grandchild, which a
/// program that is exec'ed never has to reap. Only for a process of one thread.
///
/// The grandchild shares this process's memory, since a fork and its page faults would be a sixth
/// of a rank's start-up. So `ask` must not allocate or throw, and a call of its that fails sets
/// this process's errno.
class Errand {
 public:
  explicit Errand(std::function<bool()> ask);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  Errand(Errand&&) = delete;
  Errand& operator=(Errand&&) = delete;
  /// Kills the grandchild, and waits for it only if this process has adopted it.
  ~Errand();

  /// No, also where the question could not be asked or got no answer in time.
  [[nodiscard]] bool says_yes(std::chrono::milliseconds patience) const;

 private:
  Descriptor reply_;
  int child_ = -1;
};

}  // namespace gpuseat
