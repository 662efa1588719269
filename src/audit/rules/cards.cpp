#include "audit/rules/cards.hpp"

#include <algorithm>

#include "audit/rules/figures.hpp"
#include "base/text.hpp"

namespace gpuseat {
namespace {

std::string link_text(const Gpu& gpu) {
  if (!gpu.link_width) return "unknown";
  return fmt::format("x{}{}", *gpu.link_width,
                     gpu.max_link_width ? fmt::format(" of x{}", *gpu.max_link_width) : "");
}

std::string slowness(const Series& series, const Figure& figure) {
  if (series.test != arithmetic_test)
    return fmt::format("{} {:.1f} GB/s against a median of {:.1f}", series.test, figure.speed,
                       series.median);
  const bool by_peers = figure.speed < steady_slow_below * series.median;
  return fmt::format("arithmetic {:.0f} GFLOPS against {} of {:.0f}", figure.speed,
                     by_peers ? "a median" : "a peak at its clock",
                     by_peers ? series.median : figure.peak);
}

void find_slow_cards(std::vector<Job>& jobs, CardFindings& findings) {
  std::map<std::pair<const JobNode*, std::size_t>, std::vector<std::string>> slow;
  for (const Series& series : compare_figures(jobs)) {
    for (const Series::Point& point : series.points) {
      if (point.slow)
        slow[{point.node, point.figure->gpu}].push_back(slowness(series, *point.figure));
    }
  }
  for_each_card(jobs, [&](JobNode& node, std::size_t gpu) {
    const Card& card = node.gpus[gpu];
    if (const auto tests = slow.find({&node, gpu}); tests != slow.end()) {
      findings.add(
          node, gpu,
          {"slow-gpu"_code, Severity::warning,
           fmt::format(
               "is slow: {}. Its link width is {}{}", join(tests->second, "; "),
               link_text(*card.slot),
               card.clock_mhz ? fmt::format(", and its clock {} MHz", *card.clock_mhz) : ""),
           "Confirm it on the idle node with gpuseat check; then drain the node and report the "
           "card by its serial."});
    }
    const auto wrong = std::ranges::find_if(node.figures, [&](const Figure& figure) {
      return figure.gpu == gpu && figure.corrupt && figure.trial->of_one_gpu();
    });
    if (wrong == node.figures.end()) return;
    findings.add(node, gpu,
                 {"verify-failed"_code, Severity::error,
                  wrong->trial->test == arithmetic_test ? "computed wrong results"
                                                        : "gave wrong data in a benchmark",
                  "Drain the node, and report the card by its serial."});
  });
}

/// How many cards of each model have each value of some trait.
class TraitCounts {
 public:
  using Trait = std::string (*)(const Card&);

  TraitCounts(const std::vector<Job>& jobs, Trait trait) : trait_(trait) {
    for_each_card(jobs, [&](const JobNode& node, std::size_t gpu) {
      const Card& card = node.gpus[gpu];
      if (const std::string value = trait(card); !value.empty()) ++counts_[card.slot->name][value];
    });
  }

  /// The usual value, if the card is one of at most a third that have another.
  [[nodiscard]] std::optional<std::string> unlike(const Card& card) const {
    const auto model = counts_.find(card.slot->name);
    if (model == counts_.end() || model->second.size() < 2 || trait_(card).empty())
      return std::nullopt;
    const auto usual =
        std::ranges::max_element(model->second, {}, [](const auto& entry) { return entry.second; });
    if (2 * model->second.at(trait_(card)) > usual->second) return std::nullopt;
    return usual->first;
  }

  /// The models that have several common values, each with its counts.
  [[nodiscard]] std::vector<std::string> divided() const {
    std::vector<std::string> lines;
    for (auto [model, values] : counts_) {
      const std::size_t most = std::ranges::max_element(values, {}, [](const auto& entry) {
                                 return entry.second;
                               })->second;
      std::erase_if(values, [&](const auto& entry) { return 2 * entry.second <= most; });
      if (values.size() < 2) continue;
      lines.push_back(fmt::format("{}: {}", model, join(values, ", ", [](const auto& entry) {
                                    return fmt::format("{} on {}", entry.first,
                                                       counted(entry.second, "GPU"));
                                  })));
    }
    return lines;
  }

 private:
  Trait trait_;
  std::map<std::string, std::map<std::string, std::size_t>> counts_;
};

void find_odd_cards(std::vector<Job>& jobs, TraitCounts::Trait trait, const char* code,
                    const char* noun, const char* fix, CardFindings& findings) {
  const TraitCounts census(jobs, trait);
  for_each_card(jobs, [&](JobNode& node, std::size_t gpu) {
    if (const auto usual = census.unlike(node.gpus[gpu])) {
      findings.add(
          node, gpu,
          {code, Severity::warning,
           fmt::format("has {} {}, where its peers have {}", noun, trait(node.gpus[gpu]), *usual),
           fix});
    }
  });
  for (const std::string& line : census.divided()) {
    findings.add(
        {code, Severity::warning,
         fmt::format("Cards of one model differ in {}, and none is the odd one. {}.", noun, line),
         "See which has which in gpuseat audit --csv."});
  }
}

/// A slot may be narrow by design, so a node is bad only if other nodes have it wider.
void find_narrow_links(std::vector<Job>& jobs, CardFindings& findings) {
  std::map<std::pair<std::string_view, std::string_view>, int> widest;
  for_each_card(jobs, [&](const JobNode& node, std::size_t gpu) {
    const Gpu& slot = *node.gpus[gpu].slot;
    int& width = widest[{slot.name, slot.pci}];
    width = std::max(width, slot.link_width.value_or(0));
  });
  for_each_card(jobs, [&](JobNode& node, std::size_t gpu) {
    const Gpu& slot = *node.gpus[gpu].slot;
    if (!slot.link_width || !(slot.link_width < slot.max_link_width)) return;
    findings.add(node, gpu,
                 {"narrow-link"_code, Severity::warning, "has a PCIe link of " + link_text(slot),
                  "Unless its slot is that narrow by design, reseat the card and its riser."},
                 slot.link_width < widest[{slot.name, slot.pci}]);
  });
}

}  // namespace

void CardFindings::add(JobNode& node, std::size_t gpu, Finding finding, bool bad_node) {
  node.faults.push_back({finding.code, finding.severity, {gpu}, {}, bad_node});
  const Card& card = node.gpus[gpu];
  if (!named_.emplace(finding.code, node.host, card.slot->id, card.serial).second) return;
  finding.message = fmt::format("On {}, {} {}.", node.host, card_name(card.gpu()), finding.message);
  if (!card.uuid.empty()) finding.evidence = "UUID " + card.uuid;
  findings_.push_back(std::move(finding));
}

void judge_cards(std::vector<Job>& jobs, CardFindings& findings) {
  find_narrow_links(jobs, findings);
  find_slow_cards(jobs, findings);
  find_odd_cards(
      jobs, [](const Card& card) { return card.firmware ? *card.firmware : ""; },
      "firmware-differs"_code, "firmware",
      "Have the card's firmware brought level with the others'.", findings);
  find_odd_cards(
      jobs,
      [](const Card& card) {
        return card.watts_limit ? fmt::format("{} W", *card.watts_limit) : "";
      },
      "power-differs"_code, "power limit",
      "Ask an administrator to give it the same power limit as the others. gpuseat doctor on that "
      "node prints the command if the limit is below the default.",
      findings);
}

}  // namespace gpuseat
