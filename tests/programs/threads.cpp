// Makes every call from many threads at once, on a node of eight GPUs. Fails on a wrong answer.
#include <gpuseat/gpuseat.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include <gpuseat/gpuseat.hpp>

namespace {

bool answers_are_right(int thread) {
  gpuseat::SeatOptions binding;
  binding.bind = gpuseat::Bind::cpu;
  // Each thread has its own last error.
  const bool fails = thread % 2 == 0;
  gpuseat_require_gpus(fails ? 9 : 8, 0);
  return gpuseat::device_count() == 8 && gpuseat::discover().visible().size() == 8 &&
         gpuseat::plan(4).seats.size() == 4 &&
         gpuseat::take_seat(thread, 8, binding).device == thread && !gpuseat::record().empty() &&
         std::string(gpuseat_last_code()) == (fails ? "too-few-gpus" : "");
}

}  // namespace

int main() {
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&wrong, thread] {
      for (int round = 0; round < 3; ++round) wrong += answers_are_right(thread) ? 0 : 1;
    });
  }
  threads.clear();
  return wrong;
}
