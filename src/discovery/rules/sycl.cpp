// This file predicts which GPUs SYCL shows under ONEAPI_DEVICE_SELECTOR. It follows
// sycl/doc/EnvironmentVariables.md in intel/llvm (2026).
#include <algorithm>

#include "discovery/rules/visibility.hpp"

namespace gpuseat {
namespace {

struct Filter {
  bool discard = false;
  std::string backend;
  // `levels` holds the dot-separated parts of a selector: device, sub-device and sub-sub-device.
  std::vector<std::string> levels;
};

constexpr std::array backends{"*",   "level_zero", "opencl",  "cuda",
                              "hip", "native_cpu", "offload", "esimd_emulator"};

bool is_level(std::string_view level, bool top) {
  const bool type = is_one_of(level, {"cpu", "gpu", "fpga"});
  return level == "*" || (top && type) || parse_number<unsigned>(level).has_value();
}

/// Parses the value of ONEAPI_DEVICE_SELECTOR. Throws an Error with the reason if the value is
/// invalid, as the SYCL runtime does when it starts.
std::vector<Filter> parse_selector(std::string_view selector) {
  const auto refuse = [&](std::string_view term, std::string_view why) {
    return Error("selector-invalid"_code,
                 fmt::format("SYCL refuses ONEAPI_DEVICE_SELECTOR={}: {} {}.", excerpt(selector),
                             excerpt(term), why),
                 "Write terms of the form backend:devices, such as "
                 "export ONEAPI_DEVICE_SELECTOR='level_zero:0,1'");
  };
  const std::string text = lower(selector);
  std::vector<Filter> filters;
  for (const auto term : split(text, ';')) {
    if (term.empty()) continue;
    const bool discard = term.starts_with('!');
    const auto halves = split(term.substr(discard ? 1 : 0), ':');
    if (halves.size() != 2 || halves[1].empty()) throw refuse(term, "is not backend:devices");
    if (std::ranges::find(backends, halves[0]) == backends.end()) {
      throw refuse(term, "names no known backend");
    }
    if (!discard && !filters.empty() && filters.back().discard) {
      throw refuse(term, "follows a discarding term");
    }
    for (const auto device : split(halves[1], ',')) {
      Filter filter{discard, std::string(halves[0]), {}};
      for (const auto level : split(device, '.')) {
        if (!is_level(level, filter.levels.empty())) throw refuse(term, "names no device");
        filter.levels.emplace_back(level);
      }
      if (filter.levels.empty() || filter.levels.size() > 3) throw refuse(term, "names no device");
      filters.push_back(std::move(filter));
    }
  }
  if (filters.empty() || filters.front().discard) filters.push_back({false, "*", {"*"}});
  return filters;
}

/// Returns whether `filters` select a device of the SYCL backend `backend`. `path` holds the
/// device's number, followed by a sub-device's number if a sub-device is meant.
bool selected(const std::vector<Filter>& filters, std::string_view backend,
              const std::vector<unsigned>& path) {
  bool accepted = false;
  for (const Filter& filter : filters) {
    if (filter.backend != "*" && filter.backend != backend) continue;
    // A filter that discards a device also discards its sub-devices. A filter that accepts a device
    // does not accept its sub-devices.
    if (filter.levels.size() > path.size()) continue;
    if (!filter.discard && filter.levels.size() < path.size()) continue;
    const auto covers = [](const std::string& level, unsigned number) {
      return level == "*" || level == "gpu" || parse_number<unsigned>(level) == number;
    };
    const bool matches =
        std::equal(filter.levels.begin(), filter.levels.end(), path.begin(), covers);
    if (matches && filter.discard) return false;
    accepted = accepted || matches;
  }
  return accepted;
}

std::size_t count_backend(const std::vector<Filter>& filters, const View& view) {
  const auto shown = [&](const std::vector<unsigned>& path) {
    // An Intel GPU appears under both the Level Zero and the OpenCL backend, but is counted once.
    return selected(filters, name_of(runtime_of(view.vendor)), path) ||
           (traits_of(view.vendor).native_to_sycl && selected(filters, "opencl", path));
  };
  std::size_t count = 0;
  for (unsigned ordinal = 0; ordinal < view.visible.size(); ++ordinal) {
    if (shown({ordinal})) {
      ++count;
      continue;
    }
    const std::size_t tiles = view.gpus[view.visible[ordinal]].parts.size();
    for (unsigned tile = 0; tile < tiles; ++tile) count += shown({ordinal, tile}) ? 1 : 0;
  }
  return count;
}

}  // namespace

RuntimeCount predict_sycl(const Scan& scan) {
  RuntimeCount result;
  std::vector<Filter> filters;
  try {
    filters = parse_selector(scan.environment.get("ONEAPI_DEVICE_SELECTOR"));
  } catch (const Error& error) {
    return {Status::broken, 0, Source::predicted, true, error.finding()};
  }
  bool backend_has_gpus = false;
  for (const View& view : scan.views) {
    const std::size_t count = count_backend(filters, view);
    result.count += count;
    backend_has_gpus = backend_has_gpus || !view.visible.empty();
    result.status =
        std::max(result.status, view.status == Status::ok ? Status::no_device : view.status);
    // A count that includes NVIDIA or AMD GPUs is uncertain, because SYCL's CUDA and HIP adapters
    // are optional and may not be installed.
    if (count > 0 && (!view.certain() || !traits_of(view.vendor).native_to_sycl))
      result.certain = false;
  }
  // The count is uncertain if a filter uses an OpenCL index, because those indices also count CPU
  // devices. It is also uncertain for sub-sub-devices, which depend on the driver's settings.
  for (const Filter& filter : filters) {
    const bool opencl = filter.backend == "opencl" || filter.backend == "*";
    if ((opencl && parse_number(filter.levels[0])) || filter.levels.size() == 3)
      result.certain = false;
  }
  if (result.count > 0) {
    result.status = Status::ok;
  } else if (backend_has_gpus) {
    result.status = Status::no_device;
    result.problem = {"mask-empty"_code, Severity::warning,
                      fmt::format("ONEAPI_DEVICE_SELECTOR={} selects none of the visible GPUs.",
                                  excerpt(scan.environment.get("ONEAPI_DEVICE_SELECTOR"))),
                      "unset ONEAPI_DEVICE_SELECTOR"};
  }
  return result;
}

}  // namespace gpuseat
