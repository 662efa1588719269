#include "cli/flags.hpp"
#include "node/surveying.hpp"
#include "output/documents.hpp"

namespace gpuseat::cli {
namespace {

class CountGpus : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"count", "Print how many GPUs this process can use",
            "gpuseat count\ngpuseat count --require 4 --runtime-version 13.0 || exit\ngpuseat "
            "count --runtime sycl"};
  }
  Flags flags() override {
    return Flags{switch_flag("--all", "Count the node's GPUs, hidden ones too", all_),
                 number_flag("--require",
                             "Ask the real runtime, and fail unless it shows this many", required_),
                 {"--runtime-version", "X.Y",
                  "Also fail unless the driver runs programs built with this CUDA or HIP",
                  [this](const std::string& text) { version_ = parse_runtime_version(text); }},
                 choice_flag<Runtime>("--runtime", "Whose count (default: the chosen vendor's)",
                                      runtime_)} +
           survey_flags(options_);
  }

  int run(const Call& call) override {
    settle_options();
    const Survey survey = take_survey(call.caller, options_, {.evidence = all_});
    Count count = all_ ? count_present(survey) : count_usable(survey, runtime_ == Runtime::sycl);
    if (required_) require(count, survey, *required_, version_);

    const bool broken = count.tally.status == Status::broken;
    if (call.json) {
      Console::print(count_document(count));
    } else {
      if (!broken) Console::print(fmt::format("{}\n", count.tally.count));
      for (const Finding& finding : count.findings) call.console.tell(finding);
    }
    if (broken) return exit_status::no_answer;
    return has_error(count.findings) ? exit_status::finding : exit_status::fine;
  }

 private:
  void settle_options() {
    if (version_ && !required_) required_ = 1;
    if (required_ && (all_ || options_.ask == Ask::never)) {
      throw Error("bad-usage", "--require asks the real runtime what this process can use.",
                  "Leave out --all and --ask never.");
    }
    if (required_) options_.ask = Ask::always;
    for (const Vendor vendor : vendors) {
      if (runtime_ != runtime_of(vendor)) continue;
      if (options_.vendor.value_or(vendor) != vendor) {
        throw Error("bad-usage", "--runtime and --vendor name different GPUs.",
                    "Give one of the two.");
      }
      options_.vendor = vendor;
    }
  }

  Options options_;
  bool all_ = false;
  std::optional<int> required_;
  std::optional<int> version_;
  std::optional<Runtime> runtime_;
};

}  // namespace

std::unique_ptr<Command> count_command() { return std::make_unique<CountGpus>(); }

}  // namespace gpuseat::cli
