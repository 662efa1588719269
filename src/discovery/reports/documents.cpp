#include "model/json.hpp"

#include "discovery/reports/reports.hpp"
#include "discovery/rules/visibility.hpp"
#include "model/links.hpp"

namespace gpuseat {
namespace {

Json count_json(const RuntimeCount& result) {
  return {{"status", name_of(result.status)},
          {"count", result.count},
          {"source", name_of(result.source)},
          {"certain", result.certain}};
}

Json runtimes_json(const Scan& scan) {
  Json runtimes;
  for (const View& view : scan.views) {
    Json& runtime = runtimes[name_of(runtime_of(view.vendor))] = count_json(count_of(view));
    runtime["driver_version"] = json_of(scan.machine.driver(view.vendor).version);
    runtime["library"] = json_of(view.answer ? view.answer->library : "");
  }
  runtimes["sycl"] = count_json(predict_sycl(scan));
  return runtimes;
}

}  // namespace

std::string findings_document(const Findings& findings) {
  return document(Json::object(), findings);
}

std::string node_document(const Scan& scan, const Diagnosis& diagnosis) {
  std::vector<Gpu> gpus;
  for (const View& view : scan.views) gpus.insert(gpus.end(), view.gpus.begin(), view.gpus.end());
  Json body{{"host", json_of(scan.machine.host)},
            {"vendor", name_of(scan.vendor)},
            {"gpus", json_of(gpus)},
            {"runtimes", runtimes_json(scan)}};
  for (const Check& check : diagnosis.checks) {
    body["checks"].push_back({{"vendor", name_of(check.vendor)},
                              {"layer", check.layer},
                              {"result", name_of(check.mark)},
                              {"detail", json_of(check.detail)}});
  }
  for (const Build& build : scan.program ? scan.program->builds : std::vector<Build>()) {
    body["builds"].push_back(
        {{"kind", name_of(build.kind)},
         {"path", build.path},
         {"version", json_of(build.version)},
         {"vendor", json_of(build.vendor)},
         {"runtime_version",
          build.runtime_version ? Json(release_text(*build.runtime_version)) : Json()},
         {"targets", build.code.all_targets()},
         {"runtime_library", json_of(build.runtime_library)}});
  }
  return document(body, diagnosis.findings);
}

std::string count_document(const Count& count) {
  Json body{{"runtime", name_of(count.runtime)}};
  body.update(count_json(count.tally));
  return document(body, count.findings);
}

std::string topo_document(const Scan& scan, const Wiring& wiring) {
  Json body{{"host", json_of(scan.machine.host)},
            {"matrix", path_matrix(scan.machine, all_gpus(scan))}};
  body.update(json_of(wiring));
  return document(body, wiring.findings);
}

std::string snapshot_document(const std::string& xml) { return document({{"xml", xml}}, {}); }

}  // namespace gpuseat
