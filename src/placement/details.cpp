#include "placement/details.hpp"

#include <algorithm>

#include "discovery/rules/diagnosis.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {

void add_details_to_gpu(Gpu& gpu, const Scan& described) {
  for (const Device& row : described.view(gpu.vendor).gpus) {
    // `gpu` may be one tile of a card that the runtime lists as a single device.
    const auto tile = std::ranges::find_if(
        row.parts, [&](const Part& part) { return row.id + "/" + part.key == gpu.id; });
    if (row.id == gpu.id) gpu = static_cast<const Gpu&>(row);
    if (tile != row.parts.end()) gpu = static_cast<const Gpu&>(part_of(row, *tile));
  }
}

void add_details_to_seats(Plan& plan, const std::vector<Device>& decided_on,
                          const Scan& described) {
  for (Seat& seat : plan.seats) {
    for (Gpu& gpu : seat.gpus) add_details_to_gpu(gpu, described);
  }
  for (const Finding& finding : seat_warnings(described)) {
    if (finding.severity != Severity::note &&
        std::ranges::count(plan.findings, finding.message, &Finding::message) == 0)
      plan.findings.push_back(finding);
  }
  const auto usable = described.granted_gpus();
  std::vector<Device> unusable = decided_on;
  std::erase_if(unusable, [&](const Device& gpu) {
    return std::ranges::count(usable, gpu.id, &Device::id) > 0;
  });
  if (unusable.empty()) return;
  plan.findings.push_back(
      {"prediction-differs"_code, Severity::warning,
       fmt::format("The GPUs were assigned from the kernel's list, but {} reports {} as unusable.",
                   traits_of(described.vendor).management_title, join(unusable, ", ", describe)),
       fmt::format("Use {}, so that the ranks get only the usable GPUs.",
                   spell(described.language, "--ask", "always"))});
}

}  // namespace gpuseat
