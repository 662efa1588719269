#include "cli/flags.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/take_survey.hpp"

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

  int run(const Call& call) override {
    const Survey survey = take_survey(call.request(), Purpose::examination);
    const Wiring wiring = wiring_of(survey);
    if (call.json) {
      Console::print(topo_document(survey, wiring));
    } else {
      Console::print(topo_text(survey, call.console.out()));
      for (const Finding& finding : wiring.findings) call.console.tell(finding);
    }
    return has_error(wiring.findings) ? exit_status::finding : exit_status::fine;
  }
};

}  // namespace

std::unique_ptr<Command> topo_command() { return std::make_unique<Topo>(); }

}  // namespace gpuseat::cli
