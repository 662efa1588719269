#include "cli/flags.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/take_survey.hpp"

namespace gpuseat::cli {
namespace {

class List : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"list", "Show each GPU with its numbers, identity and neighbours (the default)",
            "gpuseat list\nCUDA_VISIBLE_DEVICES=2,5 gpuseat list --machine "
            "example:eight-gpu\ngpuseat list --ask always --json",
            inspect_settings};
  }

  int run(const Call& call) override {
    const Survey survey = take_survey(call.request(), Purpose::diagnosis);
    const Findings findings = diagnose(survey).findings;
    if (call.json) {
      Console::print(survey_document(survey, {{}, findings}));
    } else {
      Console::print(list_text(survey, call.console.out()));
      for (const Finding& finding : findings) call.console.tell(finding);
    }
    return has_error(findings) ? exit_status::finding : exit_status::fine;
  }
};

}  // namespace

std::unique_ptr<Command> list_command() { return std::make_unique<List>(); }

}  // namespace gpuseat::cli
