#include "audit/rules/figures.hpp"

#include <algorithm>
#include <set>

namespace gpuseat {
namespace {

std::uint32_t sharers_of(const JobNode& node, const Figure& figure) {
  const Trial& trial = *figure.trial;
  std::set<int> ranks;
  for (const Figure& other : node.figures) {
    const bool same_link = !trial.link.empty() && other.trial->link == trial.link;
    if ((other.gpu == figure.gpu || same_link) && other.trial->test == trial.test)
      ranks.insert(other.rank);
  }
  return static_cast<std::uint32_t>(ranks.size());
}

/// Each GPU's figure in each test, at the largest size. Of several it is the worst, so that a good
/// run hides no bad one.
std::vector<const Figure*> telling_figures(const JobNode& node) {
  std::map<std::pair<std::string_view, std::size_t>, const Figure*> telling;
  for (const Figure& figure : node.figures) {
    const Trial& trial = *figure.trial;
    if (figure.speed < 0 || !trial.of_one_gpu() ||
        (trial.bytes < smallest_telling_bytes && trial.test != arithmetic_test))
      continue;
    const Figure*& kept = telling[{trial.test, figure.gpu}];
    if (kept == nullptr ||
        std::pair(kept->trial->bytes, -kept->speed) < std::pair(trial.bytes, -figure.speed))
      kept = &figure;
  }
  std::vector<const Figure*> figures;
  figures.reserve(telling.size());
  for (const auto& [key, figure] : telling) figures.push_back(figure);
  return figures;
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
  // The median may be that of the less crowded links, so a crowded one is allowed its whole share.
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
    double timeout =
        static_cast<double>(point.sharers) / static_cast<double>(alike ? usual_sharers : 1);
    // A slot that no node has wider may be narrow by design, which is a finding of its own.
    const Gpu& slot = slot_of(point);
    if (const int width = widest[slot.pci];
        series.test != "on_device" && width > 0 && width < slot.max_link_width)
      timeout *= static_cast<double>(slot.max_link_width.value_or(1)) / width;
    point.slow = series.test == arithmetic_test
                     ? speed(point) < std::max(steady_slow_below * series.median,
                                               slow_below * point.figure->peak)
                     : speed(point) * timeout < slow_below * series.median;
  }
}

}  // namespace

std::vector<Series> compare_figures(const std::vector<Job>& jobs) {
  std::map<std::tuple<std::string_view, std::string_view, std::uint64_t>,
           std::vector<Series::Point>>
      points;
  for (const Job& job : jobs) {
    for (const JobNode& node : job.nodes) {
      for (const Figure* figure : telling_figures(node)) {
        points[{node.gpus[figure->gpu].slot->name, figure->trial->test, figure->trial->bytes}]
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
