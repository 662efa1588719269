// The verdict of a check that has no folder.
#include <algorithm>

#include "base/table.hpp"
#include "base/text.hpp"
#include "measure/reports/bench_reports.hpp"

namespace gpuseat {
namespace {

const Measurement& result_of(const Record& record, const Gpu& gpu, std::string_view test) {
  static const Measurement none;
  const auto found = std::ranges::find_if(record.results, [&](const Measurement& result) {
    return result.test == test && result.gpus.front().id == gpu.id;
  });
  return found != record.results.end() ? *found : none;
}

}  // namespace

std::string check_text(const Record& record, const Audit& verdict, const Terminal& terminal) {
  const JobNode& node = verdict.jobs.front().nodes.front();
  Table table({{"GPU"},
               {"Serial"},
               {"GFLOPS", true},
               {"Peak", true},
               {"MHz", true},
               {"To", true},
               {"From", true},
               {"Within", true},
               {"Result"}},
              1);
  for (const std::size_t at : node.ranks.front().seat->gpus) {
    const Card& card = node.gpus[at];
    const Gpu gpu = card.gpu();
    const Measurement& sums = result_of(record, gpu, arithmetic_test);
    std::vector<std::string> faults;
    for (const Fault& fault : node.faults) {
      if (std::ranges::count(fault.gpus, at) > 0 && std::ranges::count(faults, fault.code) == 0)
        faults.push_back(fault.code);
    }
    table.add(
        {place_text(gpu), gpu.serial, real_text(sums.gflops),
         sums.gflops && sums.peak_gflops
             ? fmt::format("{:.0f}%", 100 * *sums.gflops / *sums.peak_gflops)
             : "",
         number_text(card.clock_mhz), real_text(result_of(record, gpu, "host_to_device").gb_per_s),
         real_text(result_of(record, gpu, "device_to_host").gb_per_s),
         real_text(result_of(record, gpu, "on_device").gb_per_s),
         !faults.empty() ? join(faults, ",")
         : sums.gflops   ? "ok"
                         : "not tested"},
        faults.empty() ? Tone::plain : Tone::caution);
  }
  const std::string summary = fmt::format("Tested {} of {} on {}.{}", verdict.coverage.checked,
                                          counted(record.gpus.size(), "GPU"), record.host,
                                          !bad_nodes(verdict).empty() ? " Keep jobs off this node."
                                          : verdict.findings.empty()  ? " Nothing is wrong."
                                                                      : "");
  const std::string figures =
      record.gpus.empty() ? ""
                          : terminal.paragraph(fmt::format("{}: {}. Copies are in GB/s.",
                                                           record.host, record.gpus.front().name)) +
                                table.text(terminal);
  return figures + findings_text(verdict.findings, terminal) + "\n" + terminal.paragraph(summary);
}

}  // namespace gpuseat
