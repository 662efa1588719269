#include "cli/exec.hpp"
#include "cli/flags.hpp"
#include "cli/recording.hpp"
#include "node/recording.hpp"

namespace gpuseat::cli {
namespace {

class Run : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "run",
            .summary = "Take this rank's GPU and cores, then become the program",
            .examples =
                "srun gpuseat run ./app\nmpiexec -n 4 gpuseat run --verbose ./app --input data\n"
                "torchrun --nproc-per-node 8 --no-python gpuseat run python train.py",
            .operands = "[--] PROGRAM [ARGUMENTS]",
            .execs = Execs::first_word};
  }
  Flags flags() override {
    SeatOptions& options = choices_.options;
    return plan_flags(options) + bind_flags(options) + rank_flags(options) + record_flags(record_) +
           Flags{switch_flag("--allow-no-gpu", "Start the program even with no usable GPU",
                             choices_.allow_no_gpu),
                 switch_flag("-v,--verbose", "Have each rank report its seat and every note",
                             choices_.verbose)} +
           survey_flags(options);
  }

  int run(const Call& call) override {
    if (call.program.empty())
      throw Error("bad-usage", "There is no program to run.", "Name one: gpuseat run ./app");
    const std::string folder = record_.folder_under(call.caller.environment);
    const Seated seated = sit_down(call, choices_, folder.empty() ? Scope{} : record_scope);
    if (!folder.empty()) {
      Record record = observe_seated(seated, record_);
      record.program = program_name(call);
      tell_caveats(call, record);
      try_to_write(call, folder, record);
    }
    return exec_program(call);
  }

 private:
  SeatChoices choices_;
  RecordChoices record_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace gpuseat::cli
