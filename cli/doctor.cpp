#include "cli/flags.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/take_survey.hpp"
#include "doctor/program.hpp"
#include "doctor/reports/doctor_reports.hpp"
#include "doctor/rules/builds.hpp"
#include "lease/usage.hpp"
#include "vendor/rules/native_errors.hpp"

namespace gpuseat::cli {
namespace {

class Doctor : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "doctor",
            .summary = "Say why this process or a program can't use a GPU, and how to fix it",
            .examples =
                "gpuseat doctor\ngpuseat doctor python\nsrun gpuseat doctor ./app\n"
                "gpuseat doctor --report python > ticket.txt\ngpuseat doctor --explain cuda:802",
            // A default that spares jobs from starting the runtime must not apply to doctor.
            .settings = {inspect_settings.groups, {{"--ask", "always", Origin::variable}}},
            .operands = "[--] [PROGRAM]",
            // A pasted command line may have the program's arguments too.
            .most_operands = std::numeric_limits<std::size_t>::max()};
  }

  Flags flags() override {
    return {text_flag("--explain", "RUNTIME:CODE",
                      "Only say what an error of cuda, hip or level_zero means", code_),
            switch_flag("--report", "Write a text for a ticket, with versions and no secrets",
                        report_)};
  }

  int run(const Call& call) override {
    if (!code_.empty()) return explain(call);
    Call asking = call;
    if (call.flag_value("--ask") == "auto")
      std::erase_if(asking.choices, [](const Choice& each) { return each.flag == "--ask"; });
    const Request request = asking.request();
    call.console.progress("Asking the drivers...");
    Survey survey = take_survey(request, Purpose::examination);
    add_conditions(survey, request);
    if (survey.machine.live() && !survey.view().visible.empty())
      survey.uses = read_usage(survey, request).gpus;
    call.console.progress("");
    if (!call.operands.empty()) {
      call.console.progress(fmt::format("Looking at {}...", call.operands.front()));
      survey.program = read_program(call.operands.front(), request);
    } else if (survey.machine.live()) {
      survey.program = read_active_environment(request);
    }
    call.console.progress("");
    Diagnosis diagnosis =
        diagnose(survey, survey.program ? diagnose_program(survey, *survey.program) : Diagnosis());
    if (survey.view().visible.empty()) diagnosis.findings.front().severity = Severity::error;
    Console::print(call.json ? survey_document(survey, diagnosis)
                   : report_ ? doctor_report(survey, diagnosis)
                             : doctor_text(survey, diagnosis, call.console.out()));
    return has_error(diagnosis.findings) ? exit_status::finding : exit_status::fine;
  }

 private:
  [[nodiscard]] int explain(const Call& call) const {
    Finding meaning = explain_native(code_);
    meaning.severity = Severity::note;  // nothing is known to be wrong here
    Console::print(call.json ? findings_document({meaning})
                             : findings_text({meaning}, call.console.out()).substr(1));
    return meaning.code == "unknown-error"_code ? exit_status::no_answer : exit_status::fine;
  }

  std::string code_;
  bool report_ = false;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<Doctor>(); }

}  // namespace gpuseat::cli
