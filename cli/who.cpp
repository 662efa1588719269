#include <unistd.h>

#include <thread>

#include "cli/flags.hpp"
#include "discovery/rules/visibility.hpp"
#include "discovery/scan_node.hpp"
#include "lease/registry.hpp"
#include "lease/reports/who_reports.hpp"
#include "lease/usage.hpp"
#include "os/process.hpp"

namespace gpuseat::cli {
namespace {

class Who : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"who",
            "Show each GPU's free memory and users, and the jobs waiting for a lease",
            "gpuseat who\ngpuseat who --watch\ngpuseat who --json",
            {{Group::detection, Group::deadline}}};
  }

  Flags flags() override {
    return {switch_flag("--watch", "Refresh every two seconds, until Ctrl-C", watch_)};
  }

  int run(const Invocation& invocation) override {
    if (watch_ && invocation.json)
      throw usage_error("--json and --watch can't be combined.", "Remove either flag.");
    Request request = invocation.request();
    request.helpers.environment = without_masks(request.environment());
    Scan scan = scan_node(request, Purpose::record);
    add_health(scan, request);
    for (bool first = true; first || watch_; first = false) {
      if (!first) std::this_thread::sleep_for(std::chrono::seconds(2));
      request.helpers = request.helpers.restarted();
      const auto [gpus, findings] = read_usage(scan, request);
      const auto queue = read_queue(machine_socket_prefix(request.files));
      if (invocation.json) {
        Console::print(who_document(gpus, queue, findings));
        break;
      }
      const bool redraws = watch_ && ::isatty(STDOUT_FILENO) != 0;
      Console::print((redraws ? "\x1b[H\x1b[J"
                      : first ? ""
                              : "\n") +
                     who_text(gpus, queue, time_now(), invocation.console.out()));
      for (const Finding& finding : first || redraws ? findings : Findings())
        invocation.console.report(finding);
    }
    return exit_status::success;
  }

 private:
  bool watch_ = false;
};

}  // namespace

std::unique_ptr<Command> who_command() { return std::make_unique<Who>(); }

}  // namespace gpuseat::cli
