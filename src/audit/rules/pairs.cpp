#include "audit/rules/pairs.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "audit/rules/figures.hpp"
#include "model/links.hpp"

namespace gpuseat {

Findings compare_pairs(const Machine& machine, const std::vector<Device>& gpus,
                       std::vector<Measurement>& copies) {
  const auto paths = path_matrix(machine, gpus);
  const LinkTable table(machine, gpus);
  const auto place = [&](const Gpu& gpu) {
    return static_cast<std::size_t>(std::ranges::find(gpus, gpu.id, &Device::id) - gpus.begin());
  };
  std::map<std::array<std::string, 3>, std::vector<const Measurement*>> alike;
  for (Measurement& copy : copies) {
    const Gpu& from = copy.gpus.front();
    const Gpu& to = copy.gpus.back();
    copy.link = paths[place(from)][place(to)];
    if (const Link* link = table.between(place(from), place(to)))
      copy.link_limit_gb_per_s = link->gb_per_s;
    if (copy.gb_per_s && copy.bytes >= smallest_compared_bytes)
      alike[{copy.link, from.name, to.name}].push_back(&copy);
  }
  Findings findings;
  std::set<std::pair<std::string, std::string>> named;
  for (auto& [kind, like] : alike) {
    std::ranges::stable_sort(like, {}, &Measurement::gb_per_s);
    const double median = like[like.size() / 2]->gb_per_s.value_or(0);
    for (const Measurement* copy : like) {
      const Gpu& from = copy->gpus.front();
      const Gpu& to = copy->gpus.back();
      if (copy->gb_per_s >= slow_below * median ||
          !named.insert(std::minmax(from.id, to.id)).second)
        continue;
      findings.push_back(
          {"slow-link"_code, Severity::warning,
           fmt::format("{} copies to {} at {:.1f} GB/s, against a median of {:.1f} for {} links.",
                       card_name(from), card_name(to), copy->gb_per_s.value_or(0), median,
                       copy->link),
           "Repeat the benchmark on the idle node. If the copy is still slow, reseat the cards or "
           "their bridge, or report their serial numbers to the vendor."});
    }
  }
  return findings;
}

}  // namespace gpuseat
