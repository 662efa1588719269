#include "measure/load.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "record/rules/record.hpp"

namespace gpuseat {
namespace {

/// What one launch adds to the sum of a thread with that seed. A double holds the product exactly,
/// and for these values its rounding gives what fma does, as the tests confirm.
std::uint32_t expected_sum(int seed) {
  std::array<std::array<float, 2>, arithmetic::pairs> pairs{};
  for (std::size_t at = 0; at < pairs.size(); ++at)
    pairs.at(at) = {1 + static_cast<float>(seed) / arithmetic::seeds + static_cast<float>(at) / 256,
                    0.5F};
  constexpr double turn = arithmetic::turn;
  for (int step = 0; step < arithmetic::steps; ++step) {
    for (auto& [x, y] : pairs) {
      x = static_cast<float>(x - y * turn);
      y = static_cast<float>(y + x * turn);
    }
  }
  std::uint32_t sum = 0;
  for (const auto& [x, y] : pairs)
    sum += std::bit_cast<std::uint32_t>(x) + std::bit_cast<std::uint32_t>(y);
  return sum;
}

/// The kernel on one GPU, with the sums of all its launches so far.
class ArithmeticLoad {
 public:
  ArithmeticLoad(const bench::GpuRuntime& runtime, int processors)
      : runtime_(runtime),
        blocks_(static_cast<unsigned>(std::max(1, processors)) * blocks_a_processor),
        kernel_(runtime.load_arithmetic()),
        stream_(runtime.new_stream()),
        sums_(runtime.device_buffer(threads() * sizeof(std::uint32_t))),
        copy_(runtime.pinned_buffer(sums_.size)) {
    runtime.queue_copy(stream_, sums_.bytes(), copy_.bytes());
    for (int seed = 0; seed < arithmetic::seeds; ++seed) expected_.push_back(expected_sum(seed));
  }

  /// Gives the seconds of one launch.
  double spin(int launches, const std::function<void()>& meanwhile = {}) {
    const auto queue = [&] {
      runtime_.queue_arithmetic(stream_, kernel_, blocks_, sums_.bytes());
      ++launched_;
    };
    const double seconds = runtime_.time({{stream_, queue}}, 1, launches, meanwhile).front();
    verify();
    return std::max(seconds, 1e-6);
  }

  [[nodiscard]] bool right() const { return right_; }
  /// Of one launch. A multiply-add counts as two.
  [[nodiscard]] double operations() const {
    return 4.0 * arithmetic::pairs * arithmetic::steps * static_cast<double>(threads());
  }

 private:
  static constexpr unsigned blocks_a_processor = 8;

  [[nodiscard]] std::size_t threads() const {
    return std::size_t{blocks_} * arithmetic::block_threads;
  }

  void verify() {
    runtime_.queue_copy(stream_, copy_.bytes(), sums_.bytes());
    runtime_.finish(stream_);
    for (std::size_t thread = 0; thread < threads() && right_; ++thread) {
      std::uint32_t sum = 0;
      std::memcpy(&sum, &copy_.bytes()[thread * sizeof sum], sizeof sum);
      right_ = sum == launched_ * expected_[thread % arithmetic::seeds];
    }
  }

  const bench::GpuRuntime& runtime_;
  unsigned blocks_;
  TransferApi::Handle kernel_;
  bench::GpuRuntime::Stream stream_;
  bench::Buffer sums_;
  bench::Buffer copy_;
  std::vector<std::uint32_t> expected_;
  std::uint32_t launched_ = 0;
  bool right_ = true;
};

/// The latest reading, with the mean clock and every lasting slow-down.
class HealthHistory {
 public:
  const HealthReadings& add(const HealthReadings& reading) {
    whole_ = reading;
    if (reading.clock_mhz) {
      megahertz_ += *reading.clock_mhz;
      whole_.clock_mhz = static_cast<int>(megahertz_ / ++clocks_);
    }
    for (const std::string& reason : reading.slowdowns) ++slowdowns_[reason];
    whole_.slowdowns.clear();
    // A card may report one for a moment while it changes its clock (nvml.h, API 13).
    for (const auto& [reason, times] : slowdowns_) {
      if (times > 1) whole_.slowdowns.push_back(reason);
    }
    return whole_;
  }
  [[nodiscard]] int megahertz() const { return whole_.clock_mhz.value_or(0); }

 private:
  HealthReadings whole_;
  std::int64_t megahertz_ = 0;
  int clocks_ = 0;
  std::map<std::string, int> slowdowns_;
};

}  // namespace

void load_gpu(const bench::GpuRuntime& runtime, double seconds, const HealthReader& read_condition,
              const Send& send) {
  const arithmetic::Units units = runtime.units(0);
  ArithmeticLoad spinner(runtime, units.processors);
  // A driver's queue is finite, and a launch that waits for room would put off the reading.
  const auto launches_for = [](double span, double launch) {
    return static_cast<int>(std::clamp(span / launch, 1.0, 256.0));
  };
  constexpr double warm_up_seconds = 0.05;
  double launch = spinner.spin(launches_for(warm_up_seconds, spinner.spin(2)));

  HealthHistory history;
  const auto take_reading = [&] {
    if (const auto reading = read_condition())
      send(Message{"condition"}.carry(history.add(*reading)));
  };
  constexpr int fewest_batches = 5;
  const double batch = std::clamp(seconds / fewest_batches, 0.02, 0.5);
  double done = 0;
  double operations = 0;
  for (int batches = 0; batches < fewest_batches || (done < seconds && spinner.right());
       ++batches) {
    const int launches = launches_for(batch, launch) + 1;
    launch = spinner.spin(launches, take_reading);
    done += launch * launches;
    operations += spinner.operations() * launches;
    send(Message{"load"}.set("seconds", done));
  }
  Message result =
      Message{"result"}.set("test", arithmetic_test).set("verified", spinner.right() ? 1 : 0);
  result.set("gflops", operations / done / 1e9);
  if (const double peak = 2e-3 * units.processors * units.lanes * history.megahertz(); peak > 0)
    result.set("peak_gflops", peak);
  send(result);
}

}  // namespace gpuseat
