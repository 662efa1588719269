#include "cli/flags.hpp"
#include "launcher/srun_flags.hpp"
#include "placement/plan_report.hpp"
#include "seat/seating.hpp"

namespace gpuseat::cli {
namespace {

class PlanSeats : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    CommandSettings settings = plan_settings;
    settings.groups.push_back(Group::mps);
    return {"plan", "Show the seats of N ranks on one node, and change nothing",
            "gpuseat plan -n 4 --machine example:eight-gpu\ngpuseat plan -n 8 --cpus 1-63 "
            "--no-share\ngpuseat plan -n 2 --machine node.xml --json\nsrun $(gpuseat plan -n 4 "
            "--machine node.xml --srun) ./app",
            settings};
  }
  Flags flags() override {
    return Flags{
        number_flag("-n,--ranks", "How many ranks the node has", ranks_),
        switch_flag("--srun", "Print only the flags with which srun binds a whole node like this",
                    srun_)};
  }

  int run(const Invocation& invocation) override {
    if (!ranks_)
      throw usage_error("A plan needs the number of ranks.",
                        "Give it with -n, as in: gpuseat plan -n 4");
    const Request request = invocation.request();
    const auto [scan, plan] = plan_node(request, *ranks_);
    if (srun_) {
      if (invocation.json)
        throw usage_error("--srun prints flags, and --json a document.", "Give one of the two.");
      Console::print(srun_flags(scan, plan, request.settings.bind) + "\n");
      return exit_status::fine;
    }
    Console::print(invocation.json
                       ? plan_document(scan, plan, request.settings)
                       : plan_text(scan, plan, request.settings, invocation.console.out()));
    return exit_status::fine;
  }

 private:
  std::optional<int> ranks_;
  bool srun_ = false;
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanSeats>(); }

}  // namespace gpuseat::cli
