#include "cli/flags.hpp"
#include "node/requests.hpp"
#include "output/documents.hpp"
#include "output/reports.hpp"

namespace gpuseat::cli {
namespace {

class PlanSeats : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"plan", "Show the seats of N ranks on one node, and change nothing",
            "gpuseat plan -n 4 --machine example:eight-gpu\ngpuseat plan -n 8 --cpus 1-63 "
            "--no-share\ngpuseat plan -n 2 --machine node.xml --json"};
  }
  Flags flags() override {
    return Flags{number_flag("-n,--ranks", "How many ranks the node has", ranks_)} +
           plan_flags(options_) +
           Flags{choice_flag<Bind>(
               "--bind",
               "Taken so that run's flags can be tried as they are; the seats are the same",
               options_.bind)} +
           survey_flags(options_);
  }

  int run(const Call& call) override {
    if (!ranks_)
      throw Error("bad-usage", "A plan needs the number of ranks.",
                  "Give it with -n, as in: gpuseat plan -n 4");
    const auto [survey, plan] = plan_node(call.caller, options_, *ranks_);
    Console::print(call.json ? plan_document(survey, plan)
                             : plan_text(survey, plan, call.console.out()));
    return exit_status::fine;
  }

 private:
  SeatOptions options_;
  std::optional<int> ranks_;
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanSeats>(); }

}  // namespace gpuseat::cli
