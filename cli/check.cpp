#include "measure/check.hpp"

#include <unistd.h>

#include <algorithm>

#include "cli/bench.hpp"
#include "cli/flags.hpp"
#include "measure/reports/bench_reports.hpp"
#include "record/record_files.hpp"

namespace gpuseat::cli {
namespace {

class CheckGpus : public Bench {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "check",
            .summary =
                "Test this rank's GPUs under load; with a folder, leave a record for gpuseat audit",
            .examples =
                "gpuseat check\ngpuseat check --seconds 600\nsrun gpuseat check seats && gpuseat "
                "audit seats",
            .settings = bench_settings,
            .operands = "[DIR|-]",
            .most_operands = 1,
            .without = {"--record"}};
  }
  Flags flags() override {
    return with_timeout(
        {seconds_flag("--seconds", "Keep the GPUs under load for this long (default 0.5)", load_)});
  }

  int run(const Call& call) override {
    if (call.operands.empty()) return give_verdict(call);
    const std::string& folder = call.operands.front();
    if (folder.empty()) throw bad_value("The folder", folder, "Name one, or leave it out.");
    if (call.json)
      throw usage_error("With a folder, gpuseat check prints no verdict.",
                        "Give --json to gpuseat audit.");
    Call recording = call;
    recording.choices.push_back({"--record", folder});
    return leave_record(recording);
  }

 private:
  Record test(const Call& call) {
    Survey survey;
    Record record = seat_and_observe(call, survey);
    const Request request = call.request();
    const bool alone = record.local_size == 1 && !request.settings.given("--gpus-per-rank");
    CheckJob job{choose_gpus_to_check(survey, alone ? grant() : std::vector<Device>(), record),
                 load_, timeout()};
    run_check(
        job, survey, request, [&](double done) { show_progress(call, record, done); }, record);
    review_node(survey, request, record);
    call.console.progress("");
    return record;
  }

  /// A job's log gets a line for each tenth of a long test, from one rank.
  void show_progress(const Call& call, const Record& record, double done) {
    const int percent = static_cast<int>(100 * done);
    if (percent == std::exchange(percent_, percent)) return;
    const std::string text =
        done < 1 ? fmt::format("Under load for {}: {}% done", seconds_text(load_), percent)
                 : "Measuring copies";
    call.console.progress(text);
    if (call.console.shows_progress() || load_ < std::chrono::seconds(30) ||
        record.rank.value_or(record.local_rank.value_or(0)) != 0 || percent / 10 <= tenths_)
      return;
    tenths_ = percent / 10;
    write_all(STDERR_FILENO, fmt::format("{}: {}\n", speaker_of(record), text));
  }

  /// A fault is the audit's to report, so it must not end the step or stop `check && audit`.
  int leave_record(const Call& call) {
    Record record;
    try {
      record = test(call);
    } catch (const Error& error) {
      const Failure failure = code_named(error.finding().code).failure;
      if (failure != Failure::no_gpu && failure != Failure::broken) throw;
      call.console.tell(error.finding());
      return exit_status::fine;
    }
    save_record(call.request().helpers, call.operands.front(), record);
    return exit_status::fine;
  }

  int give_verdict(const Call& call) {
    Record record = test(call);
    keep(call, record);
    const Audit verdict = audit_cards(record);
    record.findings = verdict.findings;
    Console::print(call.json ? record_text(record)
                             : check_text(record, verdict, call.console.out()));
    if (!bad_nodes(verdict).empty()) return exit_status::finding;
    // A busy GPU gives no such status: as a prolog, that would drain a node for being shared.
    const bool untested = std::ranges::any_of(verdict.findings, [](const Finding& finding) {
      return finding.code == "not-checked"_code && finding.severity != Severity::note;
    });
    return untested ? exit_status::no_answer : exit_status::fine;
  }

  std::chrono::milliseconds load_{500};
  int percent_ = -1;
  int tenths_ = 0;
};

}  // namespace

std::unique_ptr<Command> check_command() { return std::make_unique<CheckGpus>(); }

}  // namespace gpuseat::cli
