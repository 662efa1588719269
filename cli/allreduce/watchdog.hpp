#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace gpuseat::cli {

/// Neither MPI nor NCCL gives up on a rank that has stopped. This calls `expire`, from its own
/// thread, when a step takes too long.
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
