#include "cli/flags.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/scan_node.hpp"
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

  int run(const Invocation& invocation) override {
    if (!code_.empty()) return explain(invocation);
    Invocation asking = invocation;
    if (invocation.flag_value("--ask") == "auto")
      std::erase_if(asking.choices, [](const Choice& each) { return each.flag == "--ask"; });
    const Request request = asking.request();
    invocation.console.progress("Asking the drivers...");
    Scan scan = scan_node(request, Purpose::examination);
    add_health(scan, request);
    if (scan.machine.live() && !scan.view().visible.empty())
      scan.uses = read_usage(scan, request).gpus;
    invocation.console.progress("");
    if (!invocation.operands.empty()) {
      invocation.console.progress(fmt::format("Looking at {}...", invocation.operands.front()));
      scan.program = read_program(invocation.operands.front(), request);
    } else if (scan.machine.live()) {
      scan.program = read_active_environment(request);
    }
    invocation.console.progress("");
    Diagnosis diagnosis =
        diagnose(scan, scan.program ? diagnose_program(scan, *scan.program) : Diagnosis());
    if (scan.view().visible.empty()) diagnosis.findings.front().severity = Severity::error;
    Console::print(invocation.json ? node_document(scan, diagnosis)
                   : report_       ? doctor_report(scan, diagnosis)
                                   : doctor_text(scan, diagnosis, invocation.console.out()));
    return has_error(diagnosis.findings) ? exit_status::finding : exit_status::fine;
  }

 private:
  [[nodiscard]] int explain(const Invocation& invocation) const {
    Finding meaning = explain_native(code_);
    meaning.severity = Severity::note;  // nothing is known to be wrong here
    Console::print(invocation.json ? findings_document({meaning})
                                   : findings_text({meaning}, invocation.console.out()).substr(1));
    return meaning.code == "unknown-error"_code ? exit_status::no_answer : exit_status::fine;
  }

  std::string code_;
  bool report_ = false;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<Doctor>(); }

}  // namespace gpuseat::cli
