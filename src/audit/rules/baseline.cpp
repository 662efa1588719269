// Cards beside themselves in an earlier run, wherever they sat then.
#include <algorithm>

#include "audit/rules/cards.hpp"
#include "audit/rules/figures.hpp"
#include "base/text.hpp"

namespace gpuseat {
namespace {

/// The dies and partitions of a board share its serial, and are told apart by their order.
std::string identity_of(const JobNode& node, std::size_t gpu) {
  const Card& card = node.gpus[gpu];
  if (card.serial.empty()) return card.uuid;
  const auto before =
      std::count_if(node.gpus.begin(), node.gpus.begin() + static_cast<std::ptrdiff_t>(gpu),
                    [&](const Card& other) { return other.serial == card.serial; });
  return fmt::format("{}/{}", card.serial, before);
}

void note_changed_cards(std::vector<Job>& jobs, const std::vector<Job>& baseline,
                        CardFindings& findings) {
  std::map<std::pair<std::string_view, std::string_view>, std::string_view> serials;
  for_each_card(baseline, [&](const JobNode& node, std::size_t gpu) {
    serials[{node.host, node.gpus[gpu].slot->id}] = node.gpus[gpu].serial;
  });
  for_each_card(jobs, [&](JobNode& node, std::size_t gpu) {
    const Card& card = node.gpus[gpu];
    const auto earlier = serials.find({node.host, card.slot->id});
    if (earlier == serials.end() || earlier->second.empty() || card.serial.empty() ||
        earlier->second == card.serial)
      return;
    findings.add(node, gpu,
                 {"card-changed"_code, Severity::note,
                  fmt::format("sits where the baseline had serial {}", earlier->second)},
                 false);
  });
}

}  // namespace

std::size_t compare_with_baseline(std::vector<Job>& jobs, const std::vector<Job>& baseline,
                                  CardFindings& findings) {
  std::map<std::tuple<std::string, std::string, std::uint64_t>, Series::Point> earlier;
  for (const Series& series : compare_figures(baseline)) {
    for (const Series::Point& point : series.points) {
      // The best counts, since a folder of many runs may hold a slow decline, and this run too.
      Series::Point& best =
          earlier
              .try_emplace({identity_of(*point.node, point.figure->gpu), series.test, series.bytes},
                           point)
              .first->second;
      if (point.figure->speed > best.figure->speed) best = point;
    }
  }
  std::set<std::string> compared;
  std::map<std::pair<const JobNode*, std::size_t>, std::vector<std::string>> slowed;
  for (const Series& series : compare_figures(jobs)) {
    for (const Series::Point& now : series.points) {
      const std::string identity = identity_of(*now.node, now.figure->gpu);
      const auto then = earlier.find({identity, series.test, series.bytes});
      if (identity.empty() || then == earlier.end()) continue;
      compared.insert(identity);
      const double share = std::min(1.0, static_cast<double>(then->second.sharers) / now.sharers);
      const double least = series.test == arithmetic_test ? steady_slow_below : slow_below * share;
      if (now.figure->speed >= least * then->second.figure->speed) continue;
      slowed[{now.node, now.figure->gpu}].push_back(
          fmt::format("{} {:.1f} {}, down from {:.1f} on {}", series.test, now.figure->speed,
                      series.unit(), then->second.figure->speed, then->second.node->host));
    }
  }
  for_each_card(jobs, [&](JobNode& node, std::size_t gpu) {
    const auto tests = slowed.find({&node, gpu});
    if (tests == slowed.end()) return;
    findings.add(node, gpu,
                 {"gpu-slowed"_code, Severity::warning,
                  "is slower than in the baseline: " + join(tests->second, "; "),
                  "See what changed on the node; if nothing did, report the card by its serial."});
  });
  note_changed_cards(jobs, baseline, findings);
  if (compared.empty()) {
    findings.add({"not-checked"_code, Severity::warning,
                  "No card was measured both in this run and in the baseline.",
                  "Make both with gpuseat check, on the same cards."});
  }
  return compared.size();
}

}  // namespace gpuseat
