#include "measure/reports/bench_reports.hpp"

#include <algorithm>

#include "base/table.hpp"
#include "model/links.hpp"
#include "record/rules/format.hpp"

namespace gpuseat {
namespace {

std::string heading(const Record& record, const Gpu& gpu) {
  std::vector<std::string> parts{record.host, card_name(gpu), gpu.name, gpu.uuid};
  if (record.local_size != 1 || record.size > 1)
    parts[0] += fmt::format(" rank {}", record.rank.value_or(record.local_rank.value_or(0)));
  if (gpu.link_width) parts.push_back("PCIe " + width_text(gpu));
  std::erase(parts, "");
  return join(parts, ", ");
}

Measurement result_of(const Record& record, const Gpu& gpu, std::string_view test) {
  const auto found = std::ranges::find_if(record.results, [&](const Measurement& result) {
    return result.test == test && result.gpus.front().id == gpu.id;
  });
  return found != record.results.end() ? *found : Measurement();
}

}  // namespace

std::string copy_text(const Record& record, const Terminal& terminal) {
  std::string text;
  for (const Gpu& gpu : record.gpus) {
    Table table(
        {{"Test"}, {"Size", true}, {"GB/s", true}, {"Link limit", true}, {"Share", true}, {"Data"}},
        2);
    bool measured = false;
    for (const char* test : {"host_to_device", "device_to_host", "both_ways", "on_device"}) {
      for (const Measurement& result : record.results) {
        if (result.test != test || result.gpus.front().id != gpu.id) continue;
        measured = true;
        const auto& limit = result.link_limit_gb_per_s;
        table.add(
            {test, size_text(result.bytes), real_text(result.gb_per_s), real_text(limit),
             limit && result.gb_per_s ? fmt::format("{:.0f}%", 100 * *result.gb_per_s / *limit)
                                      : "",
             result.verified == true ? "verified" : "WRONG"},
            result.verified == true ? Tone::plain : Tone::bad);
      }
    }
    if (measured) text += terminal.paragraph(heading(record, gpu)) + table.text(terminal) + "\n";
  }
  return text;
}

std::string peer_text(const Record& record, const Terminal& terminal) {
  if (record.results.empty()) return "";
  std::vector<Table::Column> columns{{"From", true}, {"GPU"}, {"Serial"}};
  for (const Gpu& gpu : record.visible) columns.push_back({"to " + number_text(gpu.ordinal), true});
  Table table(columns, 1);
  for (const Gpu& from : record.visible) {
    std::vector<std::string> cells{number_text(from.ordinal), place_text(from), from.serial};
    cells.resize(columns.size(), "-");
    for (const Measurement& result : record.results) {
      if (result.gpus.front().id != from.id) continue;
      const auto to = std::ranges::find(record.visible, result.gpus.back().id, &Gpu::id) -
                      record.visible.begin();
      const std::string speed = result.verified == true ? real_text(result.gb_per_s) : "WRONG";
      cells.at(3 + static_cast<std::size_t>(to)) =
          (result.verified ? speed : "no access") + " " + result.link;
    }
    table.add(cells);
  }
  return terminal.paragraph(fmt::format("Verified copies of {} between the GPUs of {}, in GB/s, "
                                        "each beside its link as in gpuseat topo",
                                        size_text(record.results.front().bytes), record.host)) +
         table.text(terminal);
}

std::string bench_document(const Record& record, const Findings& findings) {
  return document({{"results", record_json(record)["results"]}}, findings);
}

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
    const Measurement compute = result_of(record, gpu, arithmetic_test);
    std::vector<std::string> faults;
    for (const Fault& fault : node.faults) {
      if (std::ranges::count(fault.gpus, at) > 0 && std::ranges::count(faults, fault.code) == 0)
        faults.push_back(fault.code);
    }
    table.add(
        {place_text(gpu), gpu.serial, real_text(compute.gflops),
         compute.gflops && compute.peak_gflops
             ? fmt::format("{:.0f}%", 100 * *compute.gflops / *compute.peak_gflops)
             : "",
         number_text(card.clock_mhz), real_text(result_of(record, gpu, "host_to_device").gb_per_s),
         real_text(result_of(record, gpu, "device_to_host").gb_per_s),
         real_text(result_of(record, gpu, "on_device").gb_per_s),
         !faults.empty()  ? join(faults, ",")
         : compute.gflops ? "ok"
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
