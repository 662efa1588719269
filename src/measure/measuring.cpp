// Times and verifies copies, inside the helper process.
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "measure/copies.hpp"
#include "measure/device.hpp"
#include "model/names.hpp"
#include "os/affinity.hpp"
#include "seat/process_binding.hpp"

namespace gpuseat::bench {
namespace {

// PCIe is at full speed well below the first. The second outgrows every GPU's cache.
constexpr std::size_t usual_host_bytes = std::size_t{64} << 20U;
constexpr std::size_t usual_device_bytes = std::size_t{1} << 30U;

/// One GPU, with pinned memory through which its buffers are filled and checked.
class GpuUnderTest {
 public:
  GpuUnderTest(const GpuRuntime& runtime, int ordinal, std::string pci, std::size_t host_bytes)
      : runtime_(runtime), ordinal_(ordinal), pci_(std::move(pci)) {
    select();
    stream_ = runtime.new_stream();
    sent_ = runtime.pinned_buffer(host_bytes);
    received_ = runtime.pinned_buffer(host_bytes);
    std::uint64_t state = 0x9e3779b97f4a7c15 + static_cast<std::uint64_t>(ordinal);
    for (std::size_t at = 0; at < host_bytes; at += sizeof state) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      std::memcpy(&sent_.bytes()[at], &state, std::min(sizeof state, host_bytes - at));
    }
  }

  void select() const { runtime_.select(ordinal_, pci_); }
  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] GpuRuntime::Stream stream() const { return stream_; }
  [[nodiscard]] Bytes sent(std::size_t size) const { return sent_.bytes().first(size); }
  [[nodiscard]] Bytes received(std::size_t size) const { return received_.bytes().first(size); }

  /// Makes what is sent differ from all that an earlier test left anywhere.
  void renew(std::size_t size) const {
    constexpr std::size_t stride = 4096;
    for (std::size_t at = 0; at < std::min(size, sent_.size); at += stride) ++sent_.bytes()[at];
  }
  void fill(Bytes device) const {
    renew(device.size());
    for_each_piece(device,
                   [&](Bytes piece) { runtime_.queue_copy(stream_, piece, sent(piece.size())); });
    runtime_.finish(stream_);
  }
  [[nodiscard]] bool arrived(std::size_t size) const {
    return std::memcmp(sent(size).data(), received(size).data(), size) == 0;
  }
  /// Whether `device` holds what fill() last sent.
  [[nodiscard]] bool holds_filling(Bytes device) const {
    bool same = true;
    for_each_piece(device, [&](Bytes piece) {
      runtime_.queue_copy(stream_, received(piece.size()), piece);
      runtime_.finish(stream_);
      same = same && arrived(piece.size());
    });
    return same;
  }

 private:
  template <typename Act>
  void for_each_piece(Bytes device, Act act) const {
    for (std::size_t at = 0; at < device.size(); at += sent_.size)
      act(device.subspan(at, std::min(sent_.size, device.size() - at)));
  }

  const GpuRuntime& runtime_;
  int ordinal_;
  std::string pci_;
  GpuRuntime::Stream stream_ = nullptr;
  Buffer sent_;
  Buffer received_;
};

struct Copy {
  GpuRuntime::Stream stream;
  Bytes to;
  Bytes from;
};

/// The median of three samples, summed over copies that run at once.
double gb_per_s(const GpuRuntime& runtime, const std::vector<Copy>& copies,
                std::size_t bytes_a_sample) {
  const std::size_t size = copies.front().from.size();
  const auto rounds = static_cast<int>(std::clamp<std::size_t>(bytes_a_sample / size, 2, 32));
  std::vector<GpuRuntime::Lane> lanes;
  lanes.reserve(copies.size());
  for (const Copy& copy : copies)
    lanes.push_back({copy.stream, [&] { runtime.queue_copy(copy.stream, copy.to, copy.from); }});
  std::array<double, 3> samples{};
  for (double& sample : samples) {
    for (const double seconds : runtime.time(lanes, 1, rounds))
      sample += static_cast<double>(size) / seconds / 1e9;
  }
  std::ranges::sort(samples);
  return samples[1];
}

constexpr std::size_t link_sample_bytes = std::size_t{512} << 20U;
constexpr std::size_t device_sample_bytes = std::size_t{16} << 30U;

Message result(const char* test, std::size_t size, double speed, bool verified) {
  return Message{"result"}
      .set("test", test)
      .set("bytes", size)
      .set("gb_per_s", speed)
      .set("verified", verified ? 1 : 0);
}

void measure_link(const GpuRuntime& runtime, const GpuUnderTest& gpu, Bytes one, Bytes other,
                  const Send& send) {
  const std::size_t size = one.size();
  gpu.renew(size);
  double speed = gb_per_s(runtime, {{gpu.stream(), one, gpu.sent(size)}}, link_sample_bytes);
  send(result("host_to_device", size, speed, gpu.holds_filling(one)));

  gpu.fill(other);
  speed = gb_per_s(runtime, {{gpu.stream(), gpu.received(size), other}}, link_sample_bytes);
  send(result("device_to_host", size, speed, gpu.arrived(size)));

  gpu.fill(other);
  speed = gb_per_s(
      runtime,
      {{gpu.stream(), one, gpu.sent(size)}, {runtime.new_stream(), gpu.received(size), other}},
      link_sample_bytes);
  send(result("both_ways", size, speed, gpu.arrived(size) && gpu.holds_filling(one)));
}

void measure_peers(const GpuRuntime& runtime, const std::vector<std::pair<int, std::string>>& gpus,
                   std::size_t size, const Send& send) {
  std::vector<GpuUnderTest> stations;
  std::vector<std::array<Buffer, 2>> buffers;
  for (const auto& [ordinal, pci] : gpus) {
    stations.emplace_back(runtime, ordinal, pci, std::min(size, usual_host_bytes));
    buffers.push_back({runtime.device_buffer(size), runtime.device_buffer(size)});
    send({"alive"});
  }
  for (std::size_t from = 0; from < gpus.size(); ++from) {
    const GpuUnderTest& source = stations[from];
    source.select();
    for (std::size_t to = 0; to < gpus.size(); ++to) {
      if (to == from) continue;
      Message message = Message{"result"}.set("test", "peer").set("bytes", size);
      if (runtime.connect(source.ordinal(), stations[to].ordinal())) {
        source.fill(buffers[from][0].bytes());
        const double speed =
            gb_per_s(runtime, {{source.stream(), buffers[to][1].bytes(), buffers[from][0].bytes()}},
                     4 * link_sample_bytes);
        message = result("peer", size, speed, source.holds_filling(buffers[to][1].bytes()));
        runtime.disconnect(stations[to].ordinal());
      }
      send(message.set("from", from).set("to", to));
    }
  }
}

}  // namespace

void measure_gpu(const GpuRuntime& runtime, int ordinal, const std::string& pci,
                 const std::vector<std::size_t>& sizes, const Send& send) {
  const std::size_t host_bytes = sizes.empty() ? usual_host_bytes : std::ranges::max(sizes);
  const GpuUnderTest gpu(runtime, ordinal, pci, host_bytes);
  std::size_t device_bytes = sizes.empty() ? usual_device_bytes : host_bytes;
  // A small or busy GPU, or one that several ranks measure at once.
  while (device_bytes > host_bytes && device_bytes > runtime.free_bytes() / 16) device_bytes /= 2;
  const Buffer one = runtime.device_buffer(device_bytes);
  const Buffer other = runtime.device_buffer(device_bytes);
  for (const std::size_t size : sizes.empty() ? std::vector{host_bytes} : sizes) {
    measure_link(runtime, gpu, one.bytes().first(size), other.bytes().first(size), send);
    const Bytes from = one.bytes().first(sizes.empty() ? device_bytes : size);
    const Bytes to = other.bytes().first(from.size());
    gpu.fill(from);
    const double speed = gb_per_s(runtime, {{gpu.stream(), to, from}}, device_sample_bytes);
    send(result("on_device", from.size(), speed, gpu.holds_filling(to)));
  }
}

void serve_copies(const std::vector<std::string>& task, const Send& send) {
  const GpuRuntime runtime(parse_choice<Vendor>("The vendor", task.at(0)));
  std::vector<std::size_t> sizes;
  for (const auto size : split(task.at(2), ','))
    sizes.push_back(parse_number<std::size_t>(size).value_or(1));
  std::vector<std::pair<int, std::string>> gpus;
  for (std::size_t at = 3; at + 2 < task.size(); at += 3)
    gpus.emplace_back(parse_number(task[at]).value_or(0), task[at + 1]);
  if (task.at(1) == "peer")
    return measure_peers(runtime, gpus, sizes.empty() ? 4 * usual_host_bytes : sizes.front(), send);

  // A rank with several GPUs measures each from those of its own cores that are near it.
  if (const CpuSet near = CpuSet::parse(task.at(5)) & affinity_of(0); !near.empty())
    ProcessBinding().bind_cpus(near);
  measure_gpu(runtime, gpus.front().first, gpus.front().second, sizes, send);
}

}  // namespace gpuseat::bench
