#include "placement/plan_report.hpp"

#include "base/cpu_text.hpp"
#include "base/table.hpp"
#include "model/json.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

std::string cores_text(const Plan& plan, const Settings& settings) {
  if (settings.bind == Bind::none) {
    return "With bind=none, each rank keeps the CPUs that its launcher gives it. The ranks get the "
           "CPUs shown here only with --bind cpu.";
  }
  const auto unused = static_cast<std::size_t>(plan.unused_cores);
  const char* division =
      plan.cores == Cores::near
          ? "Each rank has only cores near its GPUs"
          : "The ranks divide all the cores evenly, near their GPUs where possible";
  return fmt::format(
      "{}; {} {} unused{}.", division, unused == 0 ? "no core" : counted(unused, "core"),
      unused > 1 ? "stay" : "stays", settings.reserve_cpus ? ", not counting reserved cores" : "");
}

}  // namespace

std::string plan_text(const Scan& scan, const Plan& plan, const Settings& settings,
                      const Terminal& terminal) {
  // Look for the visibility variable in the rank with the most GPUs. A rank without a GPU always
  // has such a variable, even if the other ranks have none.
  const auto& first = std::ranges::max_element(plan.seats, {}, [](const Seat& seat) {
                        return seat.gpus.size();
                      })->env;
  const auto masks = mask_variables();
  const auto mask = std::ranges::find_if(
      masks, [&](const char* name) { return first.contains(name) && first.at(name); });
  const bool one_each =
      std::ranges::all_of(plan.seats, [](const Seat& seat) { return seat.gpus.size() <= 1; });
  const bool masked = mask != masks.end();
  Table table({{"Rank", true},
               {"GPU (smi)"},
               {"PCI"},
               {"CPUs"},
               {"NUMA"},
               {"NIC"},
               {masked ? *mask : "GPUSEAT_DEVICE"}},
              1);
  for (const Seat& seat : plan.seats) {
    // The PCI column stays empty if any rank has several GPUs. The diagram shows their addresses.
    table.add({std::to_string(seat.local_rank), join(seat.gpus, ",", smi_label),
               one_each && !seat.gpus.empty() ? place_text(seat.gpus.front()) : "",
               seat.cpus.to_string(), ranges_text(seat.numa), join(seat.nics, ","),
               masked ? seat.env.at(*mask).value_or("") : std::to_string(seat.device)});
  }
  const std::string title =
      fmt::format("{} on {} of {}", counted(plan.seats.size(), "rank"),
                  counted(scan.view().grant.size(), fmt::format("{} GPU", title_of(scan.vendor))),
                  scan.machine.host.empty() ? scan.machine.file : scan.machine.host);
  const Choices choices = choices_to_report(settings);
  return terminal.paragraph(title) +
         (choices.empty() ? "" : terminal.paragraph("Settings: " + choices_text(choices))) + "\n" +
         table.text(terminal) + "\n" + node_picture(scan, plan, terminal) + "\n" +
         terminal.paragraph(cores_text(plan, settings)) + findings_text(plan.findings, terminal);
}

std::string plan_document(const Scan& scan, const Plan& plan, const Settings& settings) {
  Json body{{"host", json_of(scan.machine.host)}, {"vendor", name_of(scan.vendor)}};
  body["settings"] = Json::array();
  for (const Choice& choice : choices_to_report(settings))
    body["settings"].push_back(
        {{"name", choice.flag.substr(2)}, {"value", choice.value}, {"source", source_of(choice)}});
  body.update(json_of(plan));
  return document(body, plan.findings);
}

}  // namespace gpuseat
