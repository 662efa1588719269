#include "discovery/reports/reports.hpp"

#include "base/table.hpp"
#include "model/links.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

std::string summary_of(const View& view) {
  const char* runtime = title_of(runtime_of(view.vendor));
  if (view.status == Status::broken) return fmt::format("{} fails to start on this node.", runtime);
  return fmt::format("{} shows this process {} of {} ({}{}).", runtime, view.visible.size(),
                     counted(view.gpus.size(), fmt::format("{} GPU", title_of(view.vendor))),
                     name_of(view.source()), view.certain() ? "" : ", uncertain");
}

std::string vendor_table(const View& view, const Terminal& terminal) {
  Table table({{title_of(runtime_of(view.vendor)), true},
               {"smi", true},
               {"Name"},
               {"PCI"},
               {"UUID"},
               {"Serial"},
               {"NUMA", true},
               {"Near CPUs"},
               {"NIC"},
               {"PCIe"},
               {"Device file"},
               {"Hidden by"}},
              2);
  for (const Device& gpu : view.gpus) {
    table.add({number_text(gpu.ordinal), smi_label(gpu), gpu.name, place_text(gpu), gpu.uuid,
               gpu.serial, number_text(gpu.numa), gpu.near_cpus.to_string(), gpu.nic,
               width_text(gpu), gpu.device_file, gpu.hidden_by},
              gpu.ordinal ? Tone::plain : Tone::faint);
  }
  return table.text(terminal);
}

}  // namespace

std::string list_text(const Scan& scan, const Terminal& terminal) {
  std::string text;
  for (const View& view : scan.views) {
    if (view.gpus.empty() || (scan.vendor_given && view.vendor != scan.vendor)) continue;
    text += (text.empty() ? "" : "\n") + vendor_table(view, terminal) + "\n" +
            terminal.paragraph(summary_of(view));
  }
  return text.empty() ? "No GPU was found.\n" : text;
}

}  // namespace gpuseat
