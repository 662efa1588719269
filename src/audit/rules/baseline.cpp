// This file compares each GPU with its own results in an earlier run, even if the GPU has since
// moved to another slot or node.
#include <algorithm>

#include "audit/rules/cards.hpp"
#include "audit/rules/figures.hpp"

namespace gpuseat {
namespace {

/// Returns a key that identifies a GPU across runs: its serial, or its UUID if it has no serial.
/// The dies and partitions of one board share a serial, so their order on the board is appended.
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
    const std::string_view earlier = serials[{node.host, card.slot->id}];
    if (earlier.empty() || card.serial.empty() || earlier == card.serial) return;
    findings.add(
        node, gpu,
        {"card-changed"_code, Severity::note,
         fmt::format("is in the slot that held serial {} in the baseline", earlier),
         "If the card was replaced on purpose, record a new baseline: gpuseat check NEW_DIR"},
        false);
  });
}

}  // namespace

std::size_t compare_with_baseline(std::vector<Job>& jobs, const std::vector<Job>& baseline,
                                  CardFindings& findings) {
  std::map<std::tuple<std::string, std::string, std::uint64_t>, Series::Point> earlier;
  for (const Series& series : compare_figures(baseline)) {
    for (const Series::Point& point : series.points) {
      // Keep each GPU's best earlier speed. The baseline folder may hold many runs, including the
      // current one, and comparing with a recent run would hide a gradual decline.
      Series::Point& best =
          earlier[{identity_of(*point.node, point.figure->gpu), series.test, series.bytes}];
      if (best.figure == nullptr || point.figure->speed > best.figure->speed) best = point;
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
      const double least =
          series.test == arithmetic_test ? arithmetic_slow_below : slow_below * share;
      if (now.figure->speed >= least * then->second.figure->speed) continue;
      slowed[{now.node, now.figure->gpu}].push_back(
          fmt::format("{} {:.1f} {}, down from {:.1f} on {}", series.test, now.figure->speed,
                      series.unit(), then->second.figure->speed, then->second.node->host));
    }
  }
  for_each_card(jobs, [&](JobNode& node, std::size_t gpu) {
    const auto tests = slowed.find({&node, gpu});
    if (tests == slowed.end()) return;
    findings.add(
        node, gpu,
        {"gpu-slowed"_code, Severity::warning,
         "is slower than in the baseline: " + join(tests->second, "; "),
         "Check what changed on the node. If nothing did, report the card by its serial number."});
  });
  note_changed_cards(jobs, baseline, findings);
  if (compared.empty()) {
    findings.add({"not-checked"_code, Severity::warning,
                  "No card was measured both in this run and in the baseline.",
                  "Record both runs with gpuseat check DIR, on the same cards."});
  }
  return compared.size();
}

}  // namespace gpuseat
