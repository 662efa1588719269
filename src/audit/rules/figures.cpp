#include "audit/rules/figures.hpp"

#include <algorithm>
#include <set>

namespace gpuseat {
namespace {

std::uint32_t sharers_of(const JobNode& node, const Figure& figure) {
  const TestSetup& setup = *figure.setup;
  std::set<int> ranks;
  for (const Figure& other : node.figures) {
    const bool same_link = !setup.link.empty() && other.setup->link == setup.link;
    if ((other.gpu == figure.gpu || same_link) && other.setup->test == setup.test)
      ranks.insert(other.rank);
  }
  return static_cast<std::uint32_t>(ranks.size());
}

/// Maps each (test, GPU) of `node` to one result: the one with the largest size. Among
/// repeated runs it picks the slowest, so that a good run does not hide a bad one.
auto figures_to_compare(const JobNode& node) {
  std::map<std::pair<std::string_view, std::size_t>, const Figure*> chosen;
  for (const Figure& figure : node.figures) {
    const TestSetup& setup = *figure.setup;
    if (figure.speed < 0 || !setup.of_one_gpu() ||
        (setup.bytes < smallest_compared_bytes && setup.test != arithmetic_test))
      continue;
    const Figure*& kept = chosen[{setup.test, figure.gpu}];
    if (kept == nullptr ||
        std::pair(kept->setup->bytes, -kept->speed) < std::pair(setup.bytes, -figure.speed))
      kept = &figure;
  }
  return chosen;
}

template <typename Value>
auto upper_median(std::vector<Series::Point> points, Value value) {
  const auto middle = points.begin() + std::ssize(points) / 2;
  std::ranges::nth_element(points, middle, {}, value);
  return value(*middle);
}

void mark_slow(Series& series) {
  const auto speed = [](const Series::Point& point) { return point.figure->speed; };
  series.median = upper_median(series.points, speed);
  const std::size_t usual_sharers =
      upper_median(series.points, [](const Series::Point& point) { return point.sharers; });
  // A link that N ranks share may be N times slower than an unshared one. If no link has fewer
  // ranks than is usual, N is taken relative to the usual number. Otherwise the median speed may
  // come from the less shared links, so the full factor N is allowed.
  const bool alike = std::ranges::all_of(
      series.points, [&](const Series::Point& point) { return point.sharers >= usual_sharers; });
  const auto slot_of = [](const Series::Point& point) -> const Gpu& {
    return *point.node->gpus[point.figure->gpu].slot;
  };
  std::map<std::string_view, int> widest;
  for (const Series::Point& point : series.points) {
    int& width = widest[slot_of(point).pci];
    width = std::max(width, slot_of(point).link_width.value_or(0));
  }
  for (Series::Point& point : series.points) {
    double allowed_slowdown =
        static_cast<double>(point.sharers) / static_cast<double>(alike ? usual_sharers : 1);
    // If this PCIe slot is narrow on every node, it may be so by design, so allow a proportionally
    // lower speed. The narrow link is reported by a separate finding.
    const Gpu& slot = slot_of(point);
    if (const int width = widest[slot.pci];
        series.test != "on_device" && width > 0 && width < slot.max_link_width)
      allowed_slowdown *= static_cast<double>(slot.max_link_width.value_or(1)) / width;
    point.slow = series.test == arithmetic_test
                     ? speed(point) < std::max(arithmetic_slow_below * series.median,
                                               slow_below * point.figure->peak)
                     : speed(point) * allowed_slowdown < slow_below * series.median;
  }
}

}  // namespace

std::vector<Series> compare_figures(const std::vector<Job>& jobs) {
  std::map<std::tuple<std::string_view, std::string_view, std::uint64_t>,
           std::vector<Series::Point>>
      points;
  for (const Job& job : jobs) {
    for (const JobNode& node : job.nodes) {
      for (const auto& [test_and_gpu, figure] : figures_to_compare(node)) {
        points[{node.gpus[figure->gpu].slot->name, figure->setup->test, figure->setup->bytes}]
            .push_back({&node, figure, sharers_of(node, *figure), false});
      }
    }
  }
  std::vector<Series> all;
  for (auto& [key, list] : points) {
    all.push_back({std::string(std::get<1>(key)), std::string(std::get<0>(key)), std::get<2>(key),
                   0, std::move(list)});
    mark_slow(all.back());
  }
  return all;
}

}  // namespace gpuseat
