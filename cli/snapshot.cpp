#include "cli/flags.hpp"
#include "discovery/hwloc/machine_file.hpp"
#include "discovery/read_machine.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/take_survey.hpp"

namespace gpuseat::cli {
namespace {

class Snapshot : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"snapshot",
            "Write this node as a machine file, to plan for or to attach to a bug report",
            "gpuseat snapshot > node.xml\nsrun -N1 -n1 --gres=gpu:8 gpuseat snapshot > "
            "node.xml\ngpuseat plan -n 8 --machine node.xml",
            inspect_settings};
  }

  int run(const Call& call) override {
    const Request request = call.request();
    const std::string xml =
        request.settings.machine.empty()
            ? snapshot_of_node(take_survey(request, Purpose::examination).machine,
                               request.files.root())
            : snapshot_machine_file(request);
    Console::print(call.json ? snapshot_document(xml) : xml);
    return exit_status::fine;
  }
};

}  // namespace

std::unique_ptr<Command> snapshot_command() { return std::make_unique<Snapshot>(); }

}  // namespace gpuseat::cli
