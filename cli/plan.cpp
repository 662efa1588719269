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
    return {"plan", "Show which GPUs and cores N ranks on one node would get",
            "gpuseat plan -n 4 --machine example:eight-gpu\ngpuseat plan -n 8 --cpus 1-63 "
            "--no-share\ngpuseat plan -n 2 --machine node.xml --json\nsrun $(gpuseat plan -n 4 "
            "--machine node.xml --srun) ./app",
            settings};
  }
  Flags flags() override {
    return Flags{
        number_flag("-n,--ranks", "Number of ranks on the node", ranks_),
        switch_flag("--srun", "Print only the srun flags that apply this plan to a whole node",
                    srun_)};
  }

  int run(const Invocation& invocation) override {
    if (!ranks_)
      throw usage_error("A plan needs the number of ranks.", "Add -n, as in: gpuseat plan -n 4");
    const Request request = invocation.request();
    const auto [scan, plan] = plan_node(request, *ranks_);
    if (srun_) {
      if (invocation.json)
        throw usage_error("--srun and --json can't be combined.", "Remove either flag.");
      Console::print(srun_flags(scan, plan, request.settings.bind) + "\n");
    } else if (invocation.json) {
      Console::print(plan_document(scan, plan, request.settings));
    } else {
      Console::print(plan_text(scan, plan, request.settings, invocation.console.out()));
    }
    return exit_status::success;
  }

 private:
  std::optional<int> ranks_;
  bool srun_ = false;
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanSeats>(); }

}  // namespace gpuseat::cli
