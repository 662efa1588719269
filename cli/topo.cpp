#include "cli/command.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/scan_node.hpp"

namespace gpuseat::cli {
namespace {

class Topo : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"topo", "Show how the GPUs are linked to each other, and to NUMA nodes and NICs",
            "gpuseat topo\ngpuseat topo --machine example:crossed\ngpuseat topo --machine node.xml "
            "--json",
            topo_settings};
  }

  int run(const Invocation& invocation) override {
    const Scan scan = scan_node(invocation.request(), Purpose::diagnosis_with_links);
    const Wiring wiring = wiring_of(scan);
    if (invocation.json) {
      Console::print(topo_document(scan, wiring));
    } else {
      Console::print(topo_text(scan, invocation.console.out()));
      for (const Finding& finding : wiring.findings) invocation.console.report(finding);
    }
    return has_error(wiring.findings) ? exit_status::finding : exit_status::success;
  }
};

}  // namespace

std::unique_ptr<Command> topo_command() { return std::make_unique<Topo>(); }

}  // namespace gpuseat::cli
