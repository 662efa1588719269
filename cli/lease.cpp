#include "lease/lease.hpp"

#include <unistd.h>

#include <algorithm>

#include "cli/exec.hpp"
#include "cli/observing.hpp"
#include "cli/seating.hpp"
#include "observe/supervisor.hpp"
#include "os/command.hpp"
#include "os/process.hpp"
#include "seat/inspect_program.hpp"

namespace gpuseat::cli {
namespace {

class LeaseGpus : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    CommandSettings settings = lease_settings;
    settings.groups.push_back(Group::observe);
    return {
        .name = "lease",
        .summary = "Wait for free GPUs on a shared machine, then run a program or shell on them",
        .examples =
            "gpuseat lease --gpus 2 -- python train.py\ngpuseat lease --memory 20G --wait 10m "
            "./infer\n"
            "gpuseat lease --model h100 --gpus 4 ./train\ngpuseat lease --min-memory 40G ./train\n"
            "gpuseat lease --time 2h --note 'debugging'\nseq 40 | xargs -P 40 -n 1 gpuseat lease "
            "python sweep.py --seed",
        .settings = settings,
        .operands = "[--] [PROGRAM [ARGUMENTS]]",
        .execs = Execs::first_word,
        .without = settings.ignored};
  }

  int run(const Invocation& given) override {
    Invocation invocation = given;
    const std::string_view shell = invocation.caller.environment.get("SHELL");
    if (invocation.program.empty())
      invocation.program = {shell.empty() ? "/bin/sh" : std::string(shell)};
    if (given.program.empty() && given.words.back() == "--")
      throw usage_error("No program follows --.", "Name a program, or omit -- to get a shell.");
    const Request request = invocation.request();
    if (is_one_of(invocation.flag_value("--expose"), {"first", "all"}))
      throw usage_error("A lease shows the program only the leased GPUs.",
                        "Leave out --expose, or use --expose auto.");
    // A program that can't be run fails now, and not after the wait for GPUs.
    if (const int error = predict_exec_error(invocation.program.front(), request.environment());
        error != 0) {
      invocation.console.report(exec_failure(invocation, error));
      return exit_status_of_exec(error);
    }
    leave_first_process();
    const ProgramFacts program = ProgramInspection(invocation.program, request.helpers).finish();
    JobLease lease(request, Purpose::exported_seat, display_name(invocation.program));
    wait_for(lease, invocation.console);
    const Seat seat = lease.take_seat(program);
    change_environment(seat.env);
    for (const Finding& finding : seat.findings) {
      if (prints_by_default(finding)) invocation.console.report(finding);
    }
    if (given.program.empty()) {
      invocation.console.report(
          {"leased"_code, Severity::note,
           fmt::format("This shell has GPU {} and CPUs {}, until you leave it.",
                       join(seat.gpus, ",", smi_label), seat.cpus.to_string())});
    }
    // A site's default is not applied to a shell, whose last command's status means nothing.
    if (!request.settings.observe ||
        (given.program.empty() && !request.settings.given("--observe")))
      return exec_program(invocation);
    Record record;
    record.seated = true;
    record.gpus = record.visible = seat.gpus;
    return observe_program(invocation, request, record);
  }

 private:
  /// Returns the program name that other users see in `gpuseat who`. It skips wrappers such as env
  /// and nohup, and their arguments.
  static std::string display_name(const Words& program) {
    const auto found = std::ranges::find_if(program, [&](const std::string& word) {
      return !is_one_of(file_name_of(word), {"env", "nohup", "nice", "setsid", "gpuseat", "run"}) &&
             !word.starts_with('-') && !contains(word, "=") && !parse_number(word);
    });
    return std::string(file_name_of(found != program.end() ? *found : program.front()));
  }

  /// Returns false if standard error is a terminal whose foreground process group this process does
  /// not lead, as for a background job or one of many jobs that xargs started. In a container, the
  /// leader may be the supervisor.
  static bool has_terminal_to_itself() {
    const int foreground = ::tcgetpgrp(STDERR_FILENO);
    return foreground <= 0 || foreground == ::getpid() || (foreground == 1 && ::getppid() == 1);
  }

  static void wait_for(JobLease& lease, const Console& console) {
    using namespace std::chrono_literals;
    bool drawn = false;
    bool queued = false;
    try {
      for (;;) {
        const auto progress = lease.wait(console.shows_progress() ? 2s : 1h);
        if (progress == JobLease::Progress::granted) break;
        if (progress == JobLease::Progress::news) {
          if (std::exchange(drawn, false)) console.progress("");
          console.report(lease.explain());
          queued = true;
        }
        drawn = queued && console.shows_progress() && has_terminal_to_itself();
        if (drawn) console.progress(lease.position());
      }
    } catch (const Error&) {
      if (drawn) console.progress("");
      throw;
    }
    if (drawn) console.progress("");
  }
};

}  // namespace

std::unique_ptr<Command> lease_command() { return std::make_unique<LeaseGpus>(); }

}  // namespace gpuseat::cli
