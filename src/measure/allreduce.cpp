#include "measure/allreduce.hpp"

#include <algorithm>

#include "vendor/rules/traits.hpp"

namespace gpuseat::bench {

std::vector<std::uint64_t> AllreduceSettings::sizes() const {
  constexpr std::size_t most = 100'000;
  if (smallest > largest) {
    throw usage_error(fmt::format("The smallest size, {}, is above the largest, {}.",
                                  size_text(smallest), size_text(largest)),
                      "Set both -b and -e, with -b no larger than -e.");
  }
  if (largest < size_of(std::ranges::max(elements, {}, size_of))) {
    throw usage_error(
        fmt::format("The largest size, {}, holds no whole element.", size_text(largest)),
        "Set -e to 8 or more.");
  }
  std::vector<std::uint64_t> all;
  const auto factor = static_cast<std::uint64_t>(step_factor);
  for (std::uint64_t size = smallest; size <= largest;
       size = factor > 1 ? std::min(size, largest / factor + 1) * factor : size + step_bytes) {
    all.push_back(size);
    if (all.size() > most)
      throw usage_error(fmt::format("The range from -b to -e has more than {} sizes.", most),
                        "Use larger steps, for example with -f 2.");
  }
  return all;
}

Reducer::Reducer(const Gpu& gpu, const AllreduceSettings& settings)
    : settings_(settings), runtime_(gpu.vendor), library_(runtime_.load_collectives()) {
  require_library(library_, traits_of(gpu.vendor).collectives_title);
  runtime_.select(gpu.ordinal.value_or(0), gpu.pci);
  stream_ = runtime_.new_stream();
  input_ = runtime_.device_buffer(settings.largest);
  output_ = runtime_.device_buffer(settings.largest);
  // The staging buffer needs 16 KiB to hold one period of the test pattern for any element type.
  constexpr std::uint64_t least = 16U << 10U;
  constexpr std::uint64_t most = 32U << 20U;
  staging_ = runtime_.pinned_buffer(std::clamp(settings.largest, least, most));
}

void Reducer::check(unsigned code, std::string_view action) const {
  if (code == 0) return;
  auto* explain = library_.find<const char*(unsigned)>("ncclGetErrorString");
  throw Error("collective-failed"_code,
              fmt::format("{} could not {}: {}.", library_.path(), action,
                          explain != nullptr ? explain(code) : std::to_string(code)),
              "To see the reason, run the benchmark again with NCCL_DEBUG=WARN.");
}

int Reducer::version() const {
  int number = 0;
  nccl::version(library_, &number);
  return number;
}

nccl::UniqueId Reducer::new_id() const {
  nccl::UniqueId id{};
  check(nccl::unique_id(library_, &id), "start");
  return id;
}

void Reducer::join(const nccl::UniqueId& id, int rank, int ranks) {
  rank_ = rank;
  ranks_ = ranks;
  check(nccl::join_ranks(library_, &communicator_, ranks, id, rank), "join the other ranks");
}

std::size_t Reducer::count_wrong(const Reduction& reduction, Bytes in, Bytes out,
                                 const std::function<void()>& reduce) const {
  const Bytes host =
      staging_.bytes().first(staging_.size / reduction.period_bytes() * reduction.period_bytes());
  const auto fill = [&](Bytes device) {
    for (const Bytes to : pieces_of(device, host.size()))
      runtime_.queue_copy(stream_, to, host.first(to.size()));
    runtime_.finish(stream_);
  };
  // The output buffer is overwritten first, so that an earlier correct result can't pass the check.
  std::ranges::fill(host, 0xff);
  fill(out);
  reduction.write_input(host);
  fill(in);
  reduce();
  std::size_t wrong = 0;
  for (const Bytes from : pieces_of(out, host.size())) {
    runtime_.queue_copy(stream_, host.first(from.size()), from);
    runtime_.finish(stream_);
    wrong += reduction.count_wrong(host.first(from.size()));
  }
  return wrong;
}

AllreduceRow Reducer::measure(Element element, Operation operation, std::uint64_t bytes) const {
  AllreduceRow row{element, operation, bytes / size_of(element)};
  const Reduction reduction(element, operation, rank_, ranks_);
  const Bytes out = output_.bytes().first(row.bytes());
  for (AllreduceRow::Side& side : row.sides) {
    const Bytes in = &side == row.sides.data() ? input_.bytes().first(row.bytes()) : out;
    const auto reduce = [&] {
      check(nccl::all_reduce(library_, in.data(), out.data(), row.count,
                             static_cast<unsigned>(element), static_cast<unsigned>(operation),
                             communicator_, stream_),
            "reduce");
    };
    side.seconds =
        runtime_.time({{stream_, reduce}}, settings_.warm_ups, settings_.iterations).front();
    for (int round = 0; round < settings_.checks; ++round) {
      side.wrong =
          side.wrong.value_or(0) + static_cast<double>(count_wrong(reduction, in, out, reduce));
    }
  }
  return row;
}

}  // namespace gpuseat::bench
