#include "cli/flags.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/scan_node.hpp"

namespace gpuseat::cli {
namespace {

class CountGpus : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"count", "Print how many GPUs this process can use",
            "gpuseat count\ngpuseat count --require 4 --runtime-version 13.0 || exit\ngpuseat "
            "count --runtime sycl",
            inspect_settings};
  }
  Flags flags() override {
    return Flags{
        switch_flag("--all", "Count all of the node's GPUs, including hidden ones", all_),
        number_flag("--require", "Start the GPU runtime, and fail unless it has at least N GPUs",
                    required_),
        {"--runtime-version", "X.Y",
         "Also fail unless the driver supports this CUDA or HIP version",
         [this](const std::string& text) { version_ = parse_runtime_version(text); }},
        choice_flag<Runtime>("--runtime", "Runtime to count for (default: the vendor's)",
                             runtime_)};
  }

  int run(const Invocation& invocation) override {
    const Request request = request_for(invocation);
    Scan scan = scan_node(request, Purpose::count);
    if (all_) add_evidence(scan, request);
    Count count = all_ ? count_present(scan) : count_usable(scan, runtime_ == Runtime::sycl);
    if (required_) require(count, scan, *required_, version_);

    const bool broken = count.tally.status == Status::broken;
    if (invocation.json) {
      Console::print(count_document(count));
    } else {
      if (!broken) Console::print(fmt::format("{}\n", count.tally.count));
      for (const Finding& finding : count.findings) invocation.console.report(finding);
    }
    if (broken) return exit_status::no_answer;
    return has_error(count.findings) ? exit_status::finding : exit_status::success;
  }

 private:
  /// Resolves the settings, including those that --require and --runtime imply.
  Request request_for(Invocation invocation) {
    if (version_ && !required_) required_ = 1;
    if (required_ && (all_ || invocation.flag_value("--ask") == "never")) {
      throw usage_error("--require must start the GPU runtime and count only usable GPUs.",
                        "Leave out --all and --ask never.");
    }
    if (required_) invocation.choices.push_back({"--ask", "always"});
    for (const Vendor vendor : vendors) {
      if (runtime_ != runtime_of(vendor)) continue;
      if (named<Vendor>(invocation.flag_value("--vendor")).value_or(vendor) != vendor) {
        throw usage_error("--runtime and --vendor name different vendors.", "Remove either flag.");
      }
      invocation.choices.push_back({"--vendor", name_of(vendor)});
    }
    return invocation.request();
  }

  bool all_ = false;
  std::optional<int> required_;
  std::optional<int> version_;
  std::optional<Runtime> runtime_;
};

}  // namespace

std::unique_ptr<Command> count_command() { return std::make_unique<CountGpus>(); }

}  // namespace gpuseat::cli
