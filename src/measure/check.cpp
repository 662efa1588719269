// Starts the helpers of a check, watches them, and keeps them off GPUs that others use.
#include "measure/check.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "audit/rules/audit.hpp"
#include "discovery/rules/diagnosis.hpp"
#include "lease/registry.hpp"
#include "lease/rules/leasing.hpp"
#include "lease/usage.hpp"
#include "measure/copies.hpp"
#include "model/names.hpp"
#include "os/process.hpp"

namespace gpuseat {
namespace {

struct CardCheck {
  Device gpu;
  std::unique_ptr<Subprocess> helper{};
  std::size_t heard = 0;
  Deadline deadline{};
  double loaded_seconds = 0;
  bool loading = false;  ///< the helper is to work the GPU, and not only to read its health
  bool over = false;
  bool hung = false;
  std::optional<Finding> busy{};
};

Finding left_alone(const Device& gpu, const std::string& why) {
  return {"gpu-busy"_code, Severity::warning,
          fmt::format("{} was not tested, since {}.", card_name(gpu), why),
          "Check it again when it is idle. To see who has it: gpuseat who"};
}

/// In a container the driver gives the host's pids, so the helper is then one that can't be seen.
void forget_helper(GpuUsers& users, const CardCheck& card) {
  const Message* hello = card.helper->find("helper");
  const auto forget = [&](auto is_it) {
    const auto found = std::ranges::find_if(users.contexts, [&](const GpuUsers::Context& context) {
      return context.gpu_id == card.gpu.id && is_it(context.pid);
    });
    if (found == users.contexts.end()) return false;
    users.contexts.erase(found);
    return true;
  };
  if (forget([&](int pid) { return hello != nullptr && hello->number("pid") == pid; })) return;
  forget([](int pid) { return !read_process(pid); });
}

class NodeCheck {
 public:
  NodeCheck(const CheckJob& job, const Scan& scan, const Request& request)
      : job_(job),
        scan_(scan),
        request_(request),
        prefix_(fmt::format(
            "{}/check/",
            private_socket_prefix(machine_socket_prefix(request.files) + scan.machine.host))) {}

  void start(Findings& findings) {
    for (const Device& gpu : job_.gpus) {
      if (claims_.open(claim_prefix(prefix_, gpu.id))) {
        cards_.push_back({gpu});
      } else {
        findings.push_back(
            {"not-checked"_code, Severity::note,
             fmt::format("{} is being tested by another rank or check.", card_name(gpu))});
      }
    }
    look_for_others();
    for (CardCheck& card : cards_) start_helper(card);
  }

  void watch(const CheckProgress& progress) {
    constexpr std::chrono::seconds between_looks(5);
    const double load = std::chrono::duration<double>(job_.load).count();
    for (Deadline look = Clock::now() + between_looks;
         !std::ranges::all_of(cards_, &CardCheck::over);) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      double least = load;
      for (CardCheck& card : cards_) {
        if (!card.over) listen(card);
        if (!card.over) least = std::min(least, card.loaded_seconds);
      }
      progress(least / load);
      if (Clock::now() < look) continue;
      look_for_others();
      look = Clock::now() + between_looks;
    }
    look_for_others();
  }

  void report(Record& record) const {
    for (const CardCheck& card : cards_) {
      bench::CopyResults said;
      bench::collect_results(*card.helper, {false, {}, {card.gpu}, job_.step_timeout}, !card.hung,
                             said);
      for (Finding& finding : said.findings) assign_blame(finding);
      if (card.busy) said.findings.push_back(*card.busy);
      for (Measurement& result : said.results) {
        result.link.clear();  // the GPUs took turns, so none shared its link
        if (card.busy) result.gb_per_s = result.gflops = result.peak_gflops = std::nullopt;
        record.results.push_back(result);
      }
      if (auto readings = last_condition(*card.helper)) {
        // A T4, which its power limit slows most, has a base clock of 37% of its top one.
        if (readings->slowdowns.empty() && readings->clock_mhz &&
            3 * readings->clock_mhz.value_or(0) < readings->top_clock_mhz)
          readings->slowdowns.emplace_back("its power supply or a clock setting");
        record.health.push_back({*readings, card.gpu.id});
        append(said.findings, health_findings(card.gpu, *readings));
      } else if (!card.hung) {
        said.findings.push_back(
            {"not-checked"_code, Severity::warning,
             fmt::format("The health and clock of {} could not be read.", card_name(card.gpu)),
             "Run gpuseat doctor there."});
      }
      add_findings(record, said.findings);
    }
  }

 private:
  static std::optional<HealthReadings> last_condition(const Subprocess& helper) {
    const auto& messages = helper.messages();
    const auto last = std::find_if(messages.rbegin(), messages.rend(), [](const Message& message) {
      return message.kind == "condition";
    });
    return last != messages.rend() ? last->value<HealthReadings>() : std::nullopt;
  }

  /// A missing library or a taken GPU is no reason to drain a node.
  static void assign_blame(Finding& finding) {
    if (finding.code == "unknown-error"_code) {
      finding.code = "check-failed"_code;
      finding.fix =
          "Look for an Xid or a reset in the kernel log, and report the card by its serial.";
    }
    if (blames_node(finding)) return;
    finding.code = finding.code == "device-unavailable"_code ? "gpu-busy"_code : "not-checked"_code;
    finding.severity = Severity::warning;
  }

  void start_helper(CardCheck& card) const {
    // It sees its GPU alone, so that one that hangs can't keep the others from starting.
    Exports mask;
    traits_of(card.gpu.vendor).export_mask(mask, scan_, card.gpu.mask_name, 1);
    Helpers helpers{request_.helpers.program, scan_.environment,
                    job_.load + std::chrono::hours(24)};
    for (const auto& [name, value] : mask) helpers.environment.set(name, value);
    // Thousands of ranks would write the compiled kernel to one home folder.
    if (const char* name = traits_of(scan_.vendor).no_cache_variable)
      helpers.environment.set(name, "1");
    card.loading = !card.busy;
    card.helper =
        helpers.start({"check", to_text(card.gpu), request_.files.root(), prefix_ + "copies",
                       std::to_string(card.loading ? job_.load.count() : 0),
                       std::to_string(job_.step_timeout.count())});
    card.deadline = Clock::now() + job_.step_timeout;
  }

  void listen(CardCheck& card) const {
    card.over = card.helper->wait(Clock::now() + std::chrono::milliseconds(1));
    for (const auto& messages = card.helper->messages(); card.heard < messages.size();
         ++card.heard) {
      const Message& message = messages[card.heard];
      card.deadline = Clock::now() + job_.step_timeout;
      if (message.kind == "load")
        card.loaded_seconds = parse_real(message.text("seconds")).value_or(0);
      card.over = card.over || message.kind == "measured";
    }
    card.hung = !card.over && Clock::now() > card.deadline;
    if (!card.hung) return;
    card.over = true;
    card.helper->stop();
  }

  /// A GPU on which another process has turned up is given back at once.
  void look_for_others() {
    if (cards_.empty()) return;
    GpuUsers users = query_users(request_.files, request_.helpers.restarted(), job_.gpus);
    for (CardCheck& card : cards_) {
      if (card.busy || card.hung) continue;
      if (card.helper) forget_helper(users, card);
      GpuUse use = read_leases(machine_socket_prefix(request_.files), {card.gpu}).front();
      std::erase_if(use.users, [](const GpuUser& user) { return is_own(user); });
      add_processes(use, users);
      if (card.helper ? use.users.empty() : has_room(use, {})) continue;
      const std::string who = use.users.empty() ? "a process that can't be seen from here"
                                                : join(use.users, ", ", user_text);
      card.busy = left_alone(
          card.gpu, card.helper ? who + " began to use it meanwhile" : "it is in use by " + who);
      if (!card.helper) continue;
      card.over = true;
      card.helper->stop();
    }
  }

  /// A lease under which this check runs.
  static bool is_own(const GpuUser& user) {
    return user.info.pid == ::getpid() ||
           std::ranges::count(read_ancestors(::getpid()), user.info.pid, &Ancestor::pid) > 0;
  }

  const CheckJob& job_;
  const Scan& scan_;
  const Request& request_;
  std::string prefix_;
  SocketServer claims_;
  std::vector<CardCheck> cards_;
};

}  // namespace

void run_check(const CheckJob& job, const Scan& scan, const Request& request,
               const CheckProgress& progress, Record& record) {
  if (backend_of(scan.vendor).transfers == nullptr) {
    return record.findings.push_back(
        {"not-checked"_code, Severity::warning,
         fmt::format("gpuseat can't test {} GPUs under load.", title_of(scan.vendor)),
         "Use xpu-smi diag."});
  }
  NodeCheck check(job, scan, request);
  check.start(record.findings);
  check.watch(progress);
  check.report(record);
}

}  // namespace gpuseat
