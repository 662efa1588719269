#include "cli/exec.hpp"
#include "cli/flags.hpp"
#include "cli/recording.hpp"
#include "node/recording.hpp"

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
        .operands = "DIR [-- PROGRAM [ARGUMENTS]]",
        .most_operands = 1,
        .execs = Execs::after_dashes};
  }
  Flags flags() override {
    return Flags{env_flag(choices_.patterns)} + rank_flags(options_) + survey_flags(options_);
  }

  int run(const Call& call) override {
    if (!call.operands.empty()) choices_.folder = call.operands.front();
    const std::string folder = choices_.folder_under(call.caller.environment);
    if (folder.empty())
      throw Error("bad-usage", "There is no folder to record in.", "Name one: gpuseat record DIR");
    Record record = observe_process(call.caller, options_, choices_.patterns);
    tell_caveats(call, record);
    if (call.program.empty()) {
      save_record(folder, record);
      return exit_status::fine;
    }
    record.program = program_name(call);
    try_to_write(call, folder, record);
    return exec_program(call);
  }

 private:
  SeatOptions options_;
  RecordChoices choices_;
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<RecordRank>(); }

}  // namespace gpuseat::cli
