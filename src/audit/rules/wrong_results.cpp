// This file reports the GPUs that gave a wrong result, and says where on the card it arose.
#include <algorithm>

#include "audit/rules/cards.hpp"
#include "audit/rules/test_kinds.hpp"
#include "record/rules/fault_location.hpp"

namespace gpuseat {
namespace {

/// Returns where the card `gpu` gave its wrong results, with one phrase for each test, such as "in
/// the matrix test, on multiprocessor 17".
std::vector<std::string> wrong_places(const JobNode& node, std::size_t gpu) {
  struct Places {
    std::set<int> processors;
    std::optional<std::uint64_t> first_address;
  };
  std::map<std::string_view, Places> tests;
  for (const WrongResult& wrong : node.wrong_results) {
    const Figure& figure = node.figures[wrong.figure];
    if (figure.gpu != gpu || !figure.setup->of_one_gpu()) continue;
    Places& places = tests[figure.setup->test];
    places.processors.insert(wrong.processors.begin(), wrong.processors.end());
    if (wrong.address)
      places.first_address = std::min(*wrong.address, places.first_address.value_or(UINT64_MAX));
  }
  const Vendor vendor = node.gpus[gpu].slot->vendor;
  std::vector<std::string> phrases;
  for (const auto& [test, places] : tests) {
    const std::vector<int> numbers(places.processors.begin(), places.processors.end());
    phrases.push_back(fmt::format("in {}{}", test_kind(test).phrase,
                                  fault_location(vendor, numbers, places.first_address)));
  }
  return phrases;
}

/// Reports the wrong copies between two GPUs of `node`. A copy to or from one of the cards `faulty`
/// is left out, because that card explains it and the other card is not to blame.
void find_wrong_pairs(JobNode& node, const std::set<std::size_t>& faulty, CardFindings& findings) {
  std::set<std::pair<std::size_t, std::size_t>> pairs;
  std::set<std::size_t> gpus;
  for (const WrongResult& wrong : node.wrong_results) {
    const Figure& figure = node.figures[wrong.figure];
    if (figure.setup->test != "peer" || faulty.contains(figure.gpu) ||
        faulty.contains(wrong.target))
      continue;
    pairs.emplace(figure.gpu, wrong.target);
    gpus.insert({figure.gpu, wrong.target});
  }
  if (pairs.empty()) return;
  node.faults.push_back(
      {"verify-failed"_code, Severity::error, Positions(gpus.begin(), gpus.end()), {}, true});
  const std::string copies = join(pairs, "; ", [&](const auto& pair) {
    return fmt::format("{} to {}", card_name(node.gpus[pair.first].gpu()),
                       card_name(node.gpus[pair.second].gpu()));
  });
  findings.add(
      {"verify-failed"_code, Severity::error,
       fmt::format("On {}, data came out wrong in copies between GPUs: {}.", node.host, copies),
       "Check that the IOMMU and PCIe ACS allow peer access. If they do, report the cards "
       "by their serial numbers."});
}

}  // namespace

void find_wrong_results(std::vector<Job>& jobs, CardFindings& findings) {
  for (Job& job : jobs) {
    for (JobNode& node : job.nodes) {
      if (node.wrong_results.empty()) continue;
      std::set<std::size_t> faulty;
      for (std::size_t gpu = 0; gpu < node.gpus.size(); ++gpu) {
        const auto places = wrong_places(node, gpu);
        if (places.empty()) continue;
        faulty.insert(gpu);
        findings.add(
            node, gpu,
            {"verify-failed"_code, Severity::error, "gave wrong results " + join(places, "; "),
             "Drain the node, and report the card by its serial number."});
      }
      find_wrong_pairs(node, faulty, findings);
    }
  }
}

}  // namespace gpuseat
