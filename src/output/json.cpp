#include "output/json.hpp"

#include "model/names.hpp"
#include "output/documents.hpp"
#include "visibility/visibility.hpp"

namespace gpuseat {
namespace {

Json tally_json(const Tally& tally) {
  return {{"status", name_of(tally.status)},
          {"count", tally.count},
          {"source", name_of(tally.source)},
          {"certain", tally.certain}};
}

Json runtimes_json(const Survey& survey) {
  Json runtimes;
  for (const View& view : survey.views) {
    Json& runtime = runtimes[name_of(runtime_of(view.vendor))] = tally_json(tally_of(view));
    runtime["driver_version"] = or_null(survey.machine.driver(view.vendor).version);
    runtime["library"] = or_null(view.answer ? view.answer->library : "");
  }
  runtimes["sycl"] = tally_json(predict_sycl(survey));
  return runtimes;
}

Json seat_json(const Seat& seat) {
  Json env = Json::object();
  for (const auto& [name, value] : seat.env) env[name] = or_null(value);
  return {{"local_rank", seat.local_rank},
          {"gpus", gpus_json(seat.gpus)},
          {"device", seat.device},
          {"cpus", seat.cpus.to_string()},
          {"numa", seat.numa},
          {"nics", seat.nics},
          {"env", env}};
}

}  // namespace

Json gpu_json(const Gpu& gpu) {
  Json partition;
  if (gpu.partition)
    partition = {{"kind", name_of(gpu.partition->kind)}, {"index", gpu.partition->index}};
  return {{"id", gpu.id},
          {"vendor", name_of(gpu.vendor)},
          {"index", or_null(gpu.index)},
          {"ordinal", or_null(gpu.ordinal)},
          {"pci", or_null(gpu.pci)},
          {"partition", partition},
          {"name", or_null(gpu.name)},
          {"uuid", or_null(gpu.uuid)},
          {"serial", or_null(gpu.serial)},
          {"memory_bytes", or_null(gpu.memory_bytes)},
          {"numa", or_null(gpu.numa)},
          {"near_cpus", or_null(gpu.near_cpus.to_string())},
          {"nic", or_null(gpu.nic)},
          {"link_width", or_null(gpu.link_width)},
          {"max_link_width", or_null(gpu.max_link_width)},
          {"hidden_by", or_null(gpu.hidden_by)}};
}

Json gpus_json(const std::vector<Gpu>& gpus) {
  Json list = Json::array();
  for (const Gpu& gpu : gpus) list.push_back(gpu_json(gpu));
  return list;
}

Json findings_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"code", finding.code},
                    {"severity", name_of(finding.severity)},
                    {"message", finding.message},
                    {"fix", or_null(finding.fix)},
                    {"evidence", or_null(finding.evidence)}});
  }
  return list;
}

std::string document(const Json& body, const Findings& findings) {
  Json whole{{"schema", 1}};
  whole.update(body);
  whole["findings"] = findings_json(findings);
  return json_text(whole, 2) + "\n";
}

std::string findings_document(const Findings& findings) {
  return document(Json::object(), findings);
}

std::string survey_document(const Survey& survey, const Diagnosis& diagnosis) {
  std::vector<Gpu> gpus;
  for (const View& view : survey.views) gpus.insert(gpus.end(), view.gpus.begin(), view.gpus.end());
  Json body{{"host", or_null(survey.machine.host)},
            {"vendor", name_of(survey.vendor)},
            {"gpus", gpus_json(gpus)},
            {"runtimes", runtimes_json(survey)}};
  for (const Check& check : diagnosis.checks) {
    body["checks"].push_back({{"vendor", name_of(check.vendor)},
                              {"layer", check.layer},
                              {"result", name_of(check.mark)},
                              {"detail", or_null(check.detail)}});
  }
  return document(body, diagnosis.findings);
}

std::string count_document(const Count& count) {
  Json body{{"runtime", name_of(count.runtime)}};
  body.update(tally_json(count.tally));
  return document(body, count.findings);
}

std::string plan_document(const Survey& survey, const Plan& plan) {
  Json body{{"host", or_null(survey.machine.host)},
            {"vendor", name_of(survey.vendor)},
            {"pool", plan.pool.to_string()},
            {"cores", name_of(plan.cores)},
            {"unused_cores", plan.unused_cores}};
  for (const Seat& seat : plan.seats) body["seats"].push_back(seat_json(seat));
  return document(body, plan.findings);
}

std::string snapshot_document(const std::string& xml) { return document({{"xml", xml}}, {}); }

}  // namespace gpuseat
