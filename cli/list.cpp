#include "cli/command.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/scan_node.hpp"

namespace gpuseat::cli {
namespace {

class List : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"list", "Show each GPU's numbers, identity and nearby CPUs (the default command)",
            "gpuseat list\nCUDA_VISIBLE_DEVICES=2,5 gpuseat list --machine "
            "example:eight-gpu\ngpuseat list --ask always --json",
            inspect_settings};
  }

  int run(const Invocation& invocation) override {
    const Scan scan = scan_node(invocation.request(), Purpose::diagnosis);
    const Findings findings = diagnose(scan).findings;
    if (invocation.json) {
      Console::print(node_document(scan, {{}, findings}));
    } else {
      Console::print(list_text(scan, invocation.console.out()));
      for (const Finding& finding : findings) invocation.console.report(finding);
    }
    return has_error(findings) ? exit_status::finding : exit_status::success;
  }
};

}  // namespace

std::unique_ptr<Command> list_command() { return std::make_unique<List>(); }

}  // namespace gpuseat::cli
