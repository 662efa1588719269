// Faults of a card, whichever job found them.
#pragma once

#include <set>

#include "audit/rules/audit.hpp"

namespace gpuseat {

/// Marks a card on its node each time, and names it once.
class CardFindings {
 public:
  explicit CardFindings(Findings& findings) : findings_(findings) {}

  /// The finding's message goes on from the card's name.
  void add(JobNode& node, std::size_t gpu, Finding finding, bool bad_node = true);
  void add(Finding finding) { findings_.push_back(std::move(finding)); }

 private:
  Findings& findings_;
  std::set<std::tuple<std::string, std::string, std::string, std::string>> named_;
};

template <typename Jobs, typename Act>
void for_each_card(Jobs& jobs, Act act) {
  for (auto& job : jobs) {
    for (auto& node : job.nodes) {
      for (std::size_t gpu = 0; gpu < node.gpus.size(); ++gpu) act(node, gpu);
    }
  }
}

/// Each beside the others of its model.
void judge_cards(std::vector<Job>& jobs, CardFindings& findings);
/// Each beside itself in an earlier run. Gives how many were measured in both.
std::size_t compare_with_baseline(std::vector<Job>& jobs, const std::vector<Job>& baseline,
                                  CardFindings& findings);

}  // namespace gpuseat
