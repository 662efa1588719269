#include "cli/flags.hpp"
#include "helper/machine_file.hpp"
#include "node/questions.hpp"
#include "node/surveying.hpp"
#include "output/documents.hpp"

namespace gpuseat::cli {
namespace {

class Snapshot : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"snapshot",
            "Write this node as a machine file, to plan for or to attach to a bug report",
            "gpuseat snapshot > node.xml\nsrun -N1 -n1 --gres=gpu:8 gpuseat snapshot > "
            "node.xml\ngpuseat plan -n 8 --machine node.xml"};
  }
  Flags flags() override { return survey_flags(options_); }

  int run(const Call& call) override {
    const Caller& caller = call.caller;
    const std::string xml =
        options_.machine.empty()
            ? snapshot_of_node(take_survey(caller, options_, Scope::everything()).machine,
                               caller.files().root())
            : snapshot_machine_file(helpers_for(caller, options_), options_.machine);
    Console::print(call.json ? snapshot_document(xml) : xml);
    return exit_status::fine;
  }

 private:
  Options options_;
};

}  // namespace

std::unique_ptr<Command> snapshot_command() { return std::make_unique<Snapshot>(); }

}  // namespace gpuseat::cli
