#include <sys/wait.h>

#include "cli/flags.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/scan_node.hpp"
#include "doctor/compare_node.hpp"
#include "doctor/log_file.hpp"
#include "doctor/program.hpp"
#include "doctor/reports/comparison_text.hpp"
#include "doctor/reports/doctor_reports.hpp"
#include "doctor/reports/log_reports.hpp"
#include "doctor/rules/builds.hpp"
#include "doctor/rules/selection.hpp"
#include "lease/usage.hpp"
#include "measure/first_kernel.hpp"
#include "observe/reports/usage_text.hpp"
#include "observe/supervisor.hpp"
#include "observe/trial.hpp"
#include "record/rules/secrets.hpp"
#include "seat/inspect_program.hpp"
#include "vendor/rules/native_errors.hpp"

namespace gpuseat::cli {
namespace {

Scan examine_node(const Request& request) {
  const HelperReuse reuse(request.helpers);
  Scan scan = scan_node(request, Purpose::diagnosis_with_links);
  add_health(scan, request, HealthDetail::all);
  if (scan.machine.live() && !scan.view().visible.empty())
    scan.uses = read_usage(scan, request).gpus;
  return scan;
}

/// Adds the tables that compare gpuseat with the real runtime and smi tool to the report's
/// evidence.
void add_comparisons(Trial& trial, const Scan& scan, const Request& request,
                     const Console& console) {
  const Comparisons comparisons =
      compare_node(scan, request, [&](std::string_view step) { console.progress(step); });
  console.progress("");
  trial.evidence += comparison_text(comparisons);
  append(trial.diagnosis.findings, comparison_findings(comparisons));
}

class Doctor : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "doctor",
            .summary = "Explain why this process or a program can't use a GPU, and how to fix it",
            .examples =
                "gpuseat doctor\ngpuseat doctor python\nsrun gpuseat doctor ./app\n"
                "gpuseat doctor --run python train.py\ngpuseat doctor --log slurm-4711.out\n"
                "gpuseat doctor --explain 'CUDA error: invalid device ordinal'\n"
                "gpuseat doctor --report --run python train.py > ticket.txt\n"
                "gpuseat doctor --run --report > hardware.txt",
            // doctor starts the GPU runtime even if GPUSEAT_ASK or the configuration file turns
            // that off for jobs. Only the --ask flag overrides this.
            .settings = {inspect_settings.groups, {{"--ask", "always", Origin::variable}}},
            .operands = "[--] [PROGRAM [ARGUMENTS]]",
            // Accept extra operands, because a user may paste a program with its arguments.
            .most_operands = std::numeric_limits<std::size_t>::max()};
  }

  Flags flags() override {
    return {switch_flag("--run",
                        "Run the program, or else a small kernel, and explain what happens. The "
                        "program's output goes through a pipe to standard error",
                        run_),
            log_flag(),
            text_flag("--explain", "TEXT",
                      "Only explain an error message, or a code such as cuda:802", text_),
            switch_flag(
                "--report",
                "Print a report for a support ticket, without secrets. With --run and no program, "
                "it also compares gpuseat's answers with those of the real runtime and smi tool",
                report_)};
  }
  [[nodiscard]] bool flags_end_at_operand() const override { return run_; }

  int run(const Invocation& invocation) override {
    if (std::ranges::count(std::array{run_, !log_.empty(), !text_.empty()}, true) > 1)
      throw usage_error("--run, --log and --explain can't be combined.", "Give only one of them.");
    if (!text_.empty()) return explain(invocation);
    if (!log_.empty()) return explain_log(invocation);
    Invocation adjusted = invocation;
    if (invocation.flag_value("--ask") == "auto")
      std::erase_if(adjusted.choices, [](const Choice& each) { return each.flag == "--ask"; });
    const Request request = adjusted.request();
    if (run_ && !request.settings.machine.empty()) {
      throw usage_error("--run needs real GPUs, and a machine file has none.",
                        fmt::format("Run on the node itself, without {}.",
                                    request.settings.name_as_set("--machine")));
    }
    invocation.console.progress("Querying the drivers...");
    Scan scan = examine_node(request);
    invocation.console.progress("");

    const bool tries_program = run_ && !invocation.operands.empty();
    Trial trial = tries_program ? try_program(invocation.operands, scan, request)
                                : Trial{inspect(invocation, scan, request)};
    if (run_ && report_ && !tries_program && !invocation.json)
      add_comparisons(trial, scan, request, invocation.console);
    Diagnosis diagnosis = diagnose(scan, trial.diagnosis);
    if (scan.view().visible.empty()) diagnosis.findings.front().severity = Severity::error;
    const std::string next = next_step(invocation.operands, diagnosis);
    Console::print(invocation.json ? with_usage(node_document(scan, diagnosis), trial.usage)
                   : report_       ? doctor_report(scan, diagnosis, trial.evidence)
                                   : doctor_text(scan, diagnosis, invocation.console.out(), next));
    // If a signal interrupted the trial, doctor dies of that signal now that it has printed its
    // report.
    if (trial.interrupted_by != 0) Supervisor::end_like(W_EXITCODE(0, trial.interrupted_by));
    return has_error(diagnosis.findings) ? exit_status::finding : exit_status::success;
  }

 private:
  Flag log_flag() {
    Flag flag = text_flag("--log", "FILE",
                          "Only explain the errors in a job's output; - is standard input", log_);
    flag.take = [this, take = flag.take](const std::string& path) {
      if (!log_.empty()) throw several_logs();
      take(path);
    };
    return flag;
  }
  static Error several_logs() {
    return usage_error("--log reads one file.",
                       "To read several: cat FILES | gpuseat doctor --log -");
  }

  /// Checks the named program or the active Python environment without running it. Under --run, it
  /// also runs gpuseat's own kernel.
  Diagnosis inspect(const Invocation& invocation, Scan& scan, const Request& request) const {
    if (!invocation.operands.empty()) {
      invocation.console.progress(fmt::format("Inspecting {}...", invocation.operands.front()));
      scan.program = read_program(invocation.operands.front(), request);
    } else if (scan.machine.live()) {
      scan.program = read_active_environment(request);
    }
    Diagnosis diagnosis = scan.program ? diagnose_program(scan, *scan.program) : Diagnosis();
    if (!invocation.operands.empty()) {
      const ProgramFacts facts =
          ProgramInspection(invocation.operands, request.helpers.restarted()).finish();
      append(diagnosis.findings, diagnose_selection(scan, facts));
    }
    if (run_) {
      invocation.console.progress("Running a small kernel...");
      const Diagnosis tried = try_kernel(scan, request);
      diagnosis.checks.insert(diagnosis.checks.end(), tried.checks.begin(), tried.checks.end());
      append(diagnosis.findings, tried.findings);
    }
    invocation.console.progress("");
    return diagnosis;
  }

  /// Returns the advice that ends the output if no cause is found.
  [[nodiscard]] std::string next_step(const Words& command, const Diagnosis& diagnosis) const {
    if (command.empty()) return "Next, try your program: gpuseat doctor --run PROGRAM ARGUMENTS";
    const std::string words =
        join(command, " ", shell_quote) + (command.size() == 1 && !run_ ? " ARGUMENTS" : "");
    if (!run_) return "Next, try the program: gpuseat doctor --run " + words;
    if (!has_error(diagnosis.findings)) return "Next, test the GPUs under load: gpuseat check";
    return fmt::format(
        "Next, make a report for support: gpuseat doctor --report --run {} > ticket.txt", words);
  }

  static void print(const Invocation& invocation, Findings findings) {
    for (Finding& finding : findings)
      finding.evidence =
          without_values_of_secrets(finding.evidence, invocation.caller.environment, {});
    Console::print(invocation.json ? findings_document(findings)
                                   : findings_text(findings, invocation.console.out()).substr(1));
  }

  [[nodiscard]] int explain(const Invocation& invocation) const {
    // A message that was pasted without quotes arrives as several words.
    Words words = invocation.operands;
    words.insert(words.begin(), text_);
    const std::string text = join(words, " ");
    const auto errors = errors_in_text(text);
    const std::string code = as_runtime_and_code(text);
    const bool is_word = !contains(trim(text), " ") && contains(text, ":");
    Findings findings = !code.empty() || (is_word && errors.empty())
                            ? Findings{explain_native(code.empty() ? text : code)}
                            : log_findings(errors, "the text", false);
    if (errors.empty() && code.empty() && !contains(trim(text), " "))
      findings.front().fix =
          "Write a number with its runtime, as in cuda:802. To read a file, use --log.";
    // --explain only describes an error, and has found no fault on this node.
    for (Finding& finding : findings) finding.severity = Severity::note;
    print(invocation, findings);
    return findings.front().code == "unknown-error"_code ? exit_status::no_answer
                                                         : exit_status::success;
  }

  [[nodiscard]] int explain_log(const Invocation& invocation) const {
    if (!invocation.operands.empty()) throw several_logs();
    std::uint64_t shown = 0;
    const LogReader log = read_log(log_, [&](std::uint64_t bytes) {
      constexpr std::uint64_t step = 32U << 20U;
      if (std::exchange(shown, bytes / step) != bytes / step)
        invocation.console.progress(fmt::format("Read {} MiB", bytes >> 20U));
    });
    invocation.console.progress("");
    const Findings findings =
        log_findings(log.errors(),
                     fmt::format("the {} of {}", counted(log.lines(), "line"),
                                 log_ == "-" ? "its input" : shell_quote(log_)),
                     true);
    print(invocation, findings);
    return has_error(findings) ? exit_status::finding : exit_status::success;
  }

  bool run_ = false;
  std::string log_;
  std::string text_;
  bool report_ = false;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<Doctor>(); }

}  // namespace gpuseat::cli
