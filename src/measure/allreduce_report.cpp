#include "measure/allreduce_report.hpp"

#include "base/table.hpp"
#include "model/json.hpp"

namespace gpuseat::bench {
namespace {

Json config_json(const AllreduceReport& report) {
  const AllreduceSettings& settings = report.settings;
  Json config{{"nthreads", 1},
              {"ngpus", 1},
              {"minimum_bytes", settings.smallest},
              {"maximum_bytes", settings.largest}};
  if (settings.step_factor > 1) {
    config["step_factor"] = settings.step_factor;
  } else {
    config["step_bytes"] = settings.step_bytes;
  }
  config.update({{"warmup_iters", settings.warm_ups},
                 {"iterations", settings.iterations},
                 {"aggregated_iterations", 1},
                 {"validation", settings.checks},
                 {"graph", 0},
                 {"blocking_collectives", "false"},
                 {"per_iter_timing", "false"},
                 {"per_iter_skip", 0},
                 {"parallel_init", "false"},
                 {"devices", Json::array()}});
  for (const Record& rank : report.ranks) {
    const Gpu& gpu = rank.gpus.front();
    config["devices"].push_back({{"rank", json_of(rank.rank)},
                                 {"group", 0},
                                 {"pid", json_of(rank.pid)},
                                 {"hostname", rank.host},
                                 {"device", json_of(gpu.ordinal)},
                                 {"device_hex", gpu.pci.substr(0, gpu.pci.rfind('.'))},
                                 {"device_info", gpu.name},
                                 {"serial", json_of(gpu.serial)},
                                 {"uuid", json_of(gpu.uuid)}});
  }
  return config;
}

}  // namespace

std::string nccl_tests_json(const AllreduceReport& report) {
  Json results = Json::array();
  double wrong = 0;
  double bus_sum = 0;
  for (const AllreduceRow& row : report.rows) {
    const auto side_json = [&](const AllreduceRow::Side& side) {
      const double bus = row.gb_per_s(side) * bus_factor(report.ranks.size());
      wrong += side.wrong.value_or(0);
      bus_sum += bus;
      return Json{{"time", side.seconds * 1e6},
                  {"alg_bw", row.gb_per_s(side)},
                  {"bus_bw", bus},
                  {"nwrong", json_of(side.wrong)}};
    };
    results.push_back({{"size", row.bytes()},
                       {"count", row.count},
                       {"type", name_of(row.element)},
                       {"redop", name_of(row.operation)},
                       {"root", "    -1"},
                       {"out_of_place", side_json(row.sides[0])},
                       {"in_place", side_json(row.sides[1])},
                       {"actual_iterations", report.settings.iterations},
                       {"experiment_name", ""}});
  }
  Json env = Json::array();
  for (const auto& [name, value] : report.ranks.front().env)
    env.push_back(fmt::format("{}={}", name, value));
  Json errors = Json::array();
  for (const Finding& finding : report.findings) errors.push_back(finding.message);
  if (errors.empty()) errors.push_back("");
  return json_text({{"version", 3},
                    {"start_time", report.start_time},
                    {"args", report.arguments},
                    {"env", env},
                    {"nccl_version", report.version},
                    {"config", config_json(report)},
                    {"results", results},
                    {"out_of_bounds",
                     {{"count", static_cast<std::uint64_t>(wrong)},
                      {"okay", wrong == 0 ? "true" : "false"}}},
                    {"average_bus_bandwidth",
                     {{"bandwidth", bus_sum / 2 / static_cast<double>(report.rows.size())},
                      {"okay", "unchecked"}}},
                    {"errors", errors},
                    {"end_time", report.end_time}},
                   1) +
         "\n";
}

std::string allreduce_text(const AllreduceReport& report, const Terminal& terminal) {
  Table ranks({{"Rank", true}, {"Host"}, {"GPU"}, {"Name"}, {"Serial"}, {"UUID"}}, 1);
  for (const Record& rank : report.ranks) {
    const Gpu& gpu = rank.gpus.front();
    ranks.add({number_text(rank.rank), rank.host, place_text(gpu), gpu.name, gpu.serial, gpu.uuid});
  }
  Table rows({{"Size", true},
              {"Type"},
              {"Op"},
              {"Time us", true},
              {"GB/s", true},
              {"Bus GB/s", true},
              {"In place us", true},
              {"Bus GB/s", true},
              {"Wrong", true}},
             3);
  const double factor = bus_factor(report.ranks.size());
  for (const AllreduceRow& row : report.rows) {
    const auto& [out_of_place, in_place] = row.sides;
    const double wrong = out_of_place.wrong.value_or(0) + in_place.wrong.value_or(0);
    rows.add({size_text(row.bytes()), name_of(row.element), name_of(row.operation),
              real_text(out_of_place.seconds * 1e6), real_text(row.gb_per_s(out_of_place)),
              real_text(row.gb_per_s(out_of_place) * factor), real_text(in_place.seconds * 1e6),
              real_text(row.gb_per_s(in_place) * factor),
              out_of_place.wrong ? fmt::format("{:.0f}", wrong) : "unchecked"},
             wrong > 0 ? Tone::bad : Tone::plain);
  }
  return ranks.text(terminal) + "\n" + rows.text(terminal);
}

}  // namespace gpuseat::bench
