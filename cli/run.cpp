#include <span>

#include "cli/exec.hpp"
#include "cli/flags.hpp"
#include "cli/observing.hpp"
#include "cli/recording.hpp"
#include "cli/seating.hpp"
#include "observe/supervisor.hpp"
#include "record/this_process.hpp"

namespace gpuseat::cli {
namespace {

class Run : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "run",
            .summary = "Bind this rank to its GPU and cores, then run the program",
            .examples =
                "srun gpuseat run ./app\nmpiexec -n 4 gpuseat run --verbose ./app --input data\n"
                "srun gpuseat run --observe --record seats ./app; gpuseat audit seats\n"
                "torchrun --nproc-per-node 8 --no-python gpuseat run python train.py",
            .settings = {{Group::plan, Group::rank, Group::run, Group::mps, Group::observe,
                          Group::record, Group::env, Group::machine, Group::detection,
                          Group::deadline}},
            .operands = "[--] PROGRAM [ARGUMENTS]",
            .execs = Execs::first_word};
  }
  Flags flags() override {
    return {
        switch_flag("-v,--verbose", "Print each rank's GPUs, CPUs, settings and notes", verbose_)};
  }

  int run(const Invocation& invocation) override {
    if (invocation.program.empty())
      throw usage_error("There is no program to run.", "Name one: gpuseat run ./app");
    // A launcher's plugin puts "--" between the user's flags and the task's command.
    const auto flags =
        std::span(invocation.words).first(invocation.words.size() - invocation.program.size());
    if (invocation.for_parent && (flags.empty() || flags.back() != "--"))
      throw usage_error(
          fmt::format("{} is no flag.", excerpt(invocation.program.front())),
          "Give the plugin's option the flags of gpuseat run, such as gpuseat=--mps, or off.");
    const Request request = invocation.request();
    if (request.settings.mps) leave_first_process();
    const bool records = !request.settings.record.empty();

    const SeatedRank seated =
        seat_this_rank(invocation, records ? with_time_to_write(request) : request,
                       GpuNeed::per_settings, verbose_ ? Verbosity::verbose : Verbosity::quiet);
    if (!records && !request.settings.observe) return exec_program(invocation);
    Record record = record_seated(seated);
    record.program = program_name(invocation);
    if (records) report_caveats(invocation, record, seated.seat.findings);
    if (request.settings.observe) return observe_program(invocation, request, record);
    try_to_write(invocation, request, record);
    return exec_program(invocation, [&](const Finding& failure) {
      record.failed = true;
      record.findings.push_back(failure);
      try_to_write(invocation, request, record);
    });
  }

 private:
  bool verbose_ = false;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace gpuseat::cli
