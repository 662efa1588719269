#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace gpuseat::cli {

/// A Watchdog calls `expire` from its own thread when a step takes longer than `step_timeout`. It
/// is needed because MPI and NCCL both wait forever for a rank that has stopped.
class Watchdog {
 public:
  Watchdog(std::chrono::milliseconds step_timeout,
           std::function<void(const std::string& step)> expire)
      : thread_([this, step_timeout, expire = std::move(expire)](const std::stop_token& stop) {
          std::unique_lock lock(mutex_);
          while (!stop.stop_requested()) {
            const std::size_t seen = steps_;
            if (!changed_.wait_for(lock, stop, step_timeout, [&] { return steps_ != seen; }) &&
                !stop.stop_requested())
              expire(step_);
          }
        }) {}

  /// Restarts the timeout for a new step. `step` is the text that `expire` will receive.
  void begin(std::string step) {
    const std::lock_guard lock(mutex_);
    step_ = std::move(step);
    ++steps_;
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string step_;
  std::size_t steps_ = 0;
  std::jthread thread_;
};

}  // namespace gpuseat::cli
