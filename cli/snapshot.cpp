#include "cli/command.hpp"
#include "discovery/hwloc/machine_file.hpp"
#include "discovery/read_machine.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/scan_node.hpp"

namespace gpuseat::cli {
namespace {

class Snapshot : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"snapshot", "Print this node's hardware as XML, for --machine or a bug report",
            "gpuseat snapshot > node.xml\nsrun -N1 -n1 --gres=gpu:8 gpuseat snapshot > "
            "node.xml\ngpuseat plan -n 8 --machine node.xml",
            inspect_settings};
  }

  int run(const Invocation& invocation) override {
    const Request request = invocation.request();
    const std::string xml =
        request.settings.machine.empty()
            ? snapshot_of_node(scan_node(request, Purpose::diagnosis_with_links).machine,
                               request.files.root())
            : snapshot_machine_file(request);
    Console::print(invocation.json ? snapshot_document(xml) : xml);
    return exit_status::success;
  }
};

}  // namespace

std::unique_ptr<Command> snapshot_command() { return std::make_unique<Snapshot>(); }

}  // namespace gpuseat::cli
