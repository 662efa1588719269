#include <unistd.h>

#include "cli/exec.hpp"
#include "cli/recording.hpp"
#include "os/process.hpp"
#include "record/observe.hpp"
#include "record/record_files.hpp"
#include "seat/seating.hpp"

namespace gpuseat::cli {
namespace {

class RecordRank : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {
        .name = "record",
        .summary = "Write down what this rank has, and change nothing",
        .examples =
            "srun gpuseat record seats\nmpiexec -n 8 gpuseat record seats --env 'NCCL_*' -- ./app",
        .settings = record_settings,
        .operands = "DIR [-- PROGRAM [ARGUMENTS]]",
        .most_operands = 1,
        .execs = Execs::after_dashes};
  }

  int run(const Call& call) override {
    const Request request = request_with_folder(call);
    if (call.program.empty()) {
      const Record record = observe_rank(
          call, request, identify(request.environment(), ::getpid(), request.settings));
      save_record(request.helpers, request.settings.record, record);
      return exit_status::fine;
    }
    // The program would have run without `record`, so it runs whatever becomes of the record.
    try {
      Record record = observe_any_rank(call, request);
      record.program = program_name(call);
      try_to_write(call, request, record);
    } catch (const Error& error) {
      call.console.tell(as_warning(error));
    }
    return exec_program(call);
  }

 private:
  static Request request_with_folder(Call call) {
    call.settings.groups.push_back(Group::record);
    if (!call.operands.empty() && !call.operands.front().empty())
      call.choices.push_back({"--record", call.operands.front()});
    Request request = call.request();
    if (request.settings.record.empty())
      throw usage_error("There is no folder to record in.", "Name one: gpuseat record DIR");
    return request;
  }

  static Record observe_rank(const Call& call, const Request& request, const Identity& self) {
    Record record =
        observe(take_survey(before_writing(request), Purpose::record), self, request.settings.env);
    for (const Finding& fault : request.settings.findings) {
      if (record.local_rank == 0) call.console.tell(fault, speaker_of(record));
    }
    tell_caveats(call, record);
    return record;
  }

  /// A rank that can't be numbered is recorded without its numbers.
  static Record observe_any_rank(const Call& call, const Request& request) {
    const auto [self, fault] =
        identify_or_leave_unnumbered(request.environment(), ::getpid(), request.settings);
    if (fault) call.console.tell(*fault);
    Record record = observe_rank(call, request, self);
    if (fault) record.rank = record.size = record.local_rank = record.local_size = std::nullopt;
    return record;
  }
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<RecordRank>(); }

}  // namespace gpuseat::cli
