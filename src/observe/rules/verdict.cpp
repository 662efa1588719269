#include "observe/rules/verdict.hpp"

#include <csignal>

#include "launcher/scheduler.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

std::string card_names(const std::vector<Gpu>& gpus) {
  constexpr std::size_t most = 3;
  if (gpus.size() <= most) return join(gpus, ", ", card_name);
  return fmt::format("{} and {} more", card_name(gpus.front()), gpus.size() - 1);
}

class UseJudge {
 public:
  UseJudge(const Observation& observation, const Scan& scan, const Record& record)
      : observation_(observation),
        scan_(scan),
        record_(record),
        name_(escaped(file_name_of(observation.program))),
        given_(record.seated ? record.gpus : record.visible) {
    for (const View& view : scan.views) {
      for (const Device& gpu : view.gpus) {
        const GpuHistory* history = observation.history_of(gpu);
        if (history != nullptr && history->used()) used_.push_back(gpu);
        // A seat is chosen without the GPUs' serial numbers, unless it is recorded.
        std::ranges::replace_if(
            given_, [&](const Gpu& each) { return each.id == gpu.id; }, Gpu(gpu));
      }
    }
  }

  Findings run(const Findings& causes) {
    const bool wants_gpu = !record_.env.contains("GPUSEAT_SEAT_NO_GPU");
    const auto blind = why_not_seen();
    const std::string fix = causes.empty() ? next_step() : "";
    if (observation_.failed()) add_failure(fix, wants_gpu && used_.empty() && !blind);
    // A program that has failed or was ended early might still have come to its GPUs. A program
    // that a scheduler has ended while it was on the CPU is reported all the same.
    const bool killed = observation_.signal == SIGTERM || observation_.signal == SIGKILL;
    const bool ran = !observation_.failed() || ((killed || observation_.was_interrupted()) &&
                                                observation_.length >= std::chrono::seconds(30));
    if (used_.empty() && wants_gpu && !blind && (ran || killed))
      add_no_gpu_used(causes.empty() && observation_.is_trial ? silent_cpu_fix() : fix);
    append(findings_, causes);
    if (!used_.empty()) add_outside_seat();
    if (!used_.empty() && !blind && ran) add_unused();
    if (blind && wants_gpu) findings_.push_back(*blind);
    return findings_;
  }

 private:
  [[nodiscard]] std::string next_step() const {
    if (observation_.is_trial) return "";
    return fmt::format("To learn why: gpuseat doctor --run {} ARGUMENTS",
                       shell_quote(observation_.program));
  }

  /// Returns the advice for a program that stayed on the CPU, although the node's GPUs work and it
  /// printed no known error.
  [[nodiscard]] std::string silent_cpu_fix() const {
    const bool has_gpu_code = std::ranges::any_of(observation_.loaded_files, [&](const auto& path) {
      return is_gpu_library(scan_.vendor, path);
    });
    const char* check_request =
        "Check that the program asks for a GPU: its device option, that option's spelling, and any "
        "number of layers to offload.";
    if (has_gpu_code)
      return fmt::format("It loaded a GPU library, so it can probably use one. {}", check_request);
    return fmt::format(
        "It was not seen to load a GPU library, so it is probably built for CPUs alone, or never "
        "asked for a GPU. Install its GPU build. {}",
        check_request);
  }

  [[nodiscard]] bool is_used(const Gpu& gpu) const {
    return std::ranges::count(used_, gpu.id, &Gpu::id) > 0;
  }

  /// Returns the name of a process of the program that has a daemon or another node do its work.
  [[nodiscard]] std::string client_process() const {
    std::vector<std::string> names{name_};
    for (const SeenProcess& process : observation_.processes) names.push_back(process.name);
    const std::string clients =
        fmt::format("docker podman nerdctl kubectl ssh systemd-run ollama ray tmux screen {}",
                    scheduler.clients);
    const auto known = split(clients, ' ');
    const auto found = std::ranges::find_first_of(names, known);
    return found != names.end() ? *found : "";
  }

  /// Returns a finding if the evidence is too weak to say that the program left a GPU unused.
  [[nodiscard]] std::optional<Finding> why_not_seen() const {
    const auto not_seen = [&](const std::string& why, const std::string& fix) {
      return Finding{"not-seen"_code, Severity::warning,
                     fmt::format("gpuseat can't tell whether {} used {}: {}.", name_,
                                 used_.empty() ? "a GPU" : "all its GPUs", why),
                     fix};
    };
    if (const std::string client = client_process(); used_.empty() && !client.empty()) {
      return not_seen(
          fmt::format("{} has other processes do the work", client),
          fmt::format(
              "Put gpuseat observe directly before the program that uses the GPU. If this is "
              "already that server, check its build: gpuseat doctor {}",
              shell_quote(observation_.program)));
    }
    if (!observation_.left_running.empty()) {
      return not_seen(fmt::format("it has ended, but left {} running",
                                  escaped(observation_.left_running.front())),
                      "Keep the program in the foreground, or end its script with wait.");
    }
    for (const Gpu& gpu : given_) {
      if (is_used(gpu)) continue;
      const GpuHistory* history = observation_.history_of(gpu);
      const VendorTraits& traits = traits_of(gpu.vendor);
      const std::string watch = fmt::format("Watch {} while the program runs.", traits.smi);
      if (history == nullptr || scan_.machine.driver(gpu.vendor).unlisted)
        return not_seen(fmt::format("it can't list the processes on these {} GPUs", traits.title),
                        watch);
      if (history->had_unknown_user()) {
        return not_seen(
            "the GPU had a process that can't be identified, as when a container's PID "
            "namespace hides the processes",
            "Start a container with --pid=host. Or: " + watch);
      }
      if (!history->covers(observation_.length))
        return not_seen("the driver did not list the processes for a part of the time", watch);
    }
    return std::nullopt;
  }

  void add_failure(const std::string& fix, bool without_gpu) {
    Finding finding{
        "program-failed"_code, Severity::error,
        observation_.signal
            ? fmt::format("{} was ended by signal {} ({})", name_, *observation_.signal,
                          observation_.signal_name)
            : fmt::format("{} exited with status {}", name_, observation_.exit_status.value_or(0)),
        fix};
    finding.message +=
        without_gpu && !observation_.was_interrupted() ? ", without having used a GPU." : ".";
    if (observation_.was_interrupted()) {
      finding.severity = observation_.signal == SIGPIPE ? Severity::note : Severity::warning;
      finding.fix = observation_.signal == SIGTERM
                        ? "A user, a time limit or a launcher sends that signal. A launcher does "
                          "so when another rank has failed."
                        : "";
      if (observation_.is_trial && finding.severity == Severity::warning)
        finding.fix += fmt::format(
            "{}If the program hung in a collective, run it with NCCL_DEBUG=INFO, try "
            "NCCL_P2P_DISABLE=1, and update NCCL or RCCL.",
            finding.fix.empty() ? "" : " ");
    } else if (observation_.signal == SIGKILL) {
      finding.fix =
          "The kernel sends that signal when the host's memory runs out, and a scheduler "
          "at a time limit. Check the job's limits.";
    }
    findings_.push_back(finding);
  }

  void add_no_gpu_used(const std::string& fix) {
    const bool ended = observation_.exit_status || observation_.signal;
    // The node may have GPUs of a vendor whose processes can't be listed.
    const bool mixed = std::ranges::any_of(scan_.views, [&](const View& view) {
      return view.vendor != scan_.vendor && !view.visible.empty();
    });
    findings_.push_back({"no-gpu-used"_code, Severity::warning,
                         fmt::format("{} {} no {}GPU{}.", name_, ended ? "used" : "had used",
                                     mixed ? fmt::format("{} ", title_of(scan_.vendor)) : "",
                                     ended ? "" : " when it was last seen running"),
                         fix});
    const auto shared = std::ranges::find_if(given_, [&](const Gpu& gpu) {
      const GpuHistory* history = observation_.history_of(gpu);
      return history != nullptr && history->others_grew();
    });
    if (shared == given_.end() || record_.local_size.value_or(1) > 1) return;
    findings_.back().message += fmt::format(
        " A process that it did not start took memory on {} meanwhile. If that is its server, "
        "observe the server.",
        describe(*shared));
  }

  void add_outside_seat() {
    std::vector<Gpu> outside = used_;
    std::erase_if(outside, [&](const Gpu& gpu) {
      return gpu.vendor != scan_.vendor || std::ranges::count(given_, gpu.id, &Gpu::id) > 0;
    });
    // If gpuseat did not choose the GPUs and is unsure which the program sees, it can't blame it.
    if (outside.empty() || (!record_.seated && !scan_.view().certain())) return;
    const Gpu& first = outside.front();
    Finding finding{"outside-seat"_code, Severity::error,
                    fmt::format("{} used {}, but was given {}.", name_, card_names(outside),
                                given_.empty() ? "no GPU" : card_names(given_))};
    // A second context beside the right one wastes memory, but the work may be in the right place.
    if (std::ranges::any_of(given_, [&](const Gpu& gpu) { return is_used(gpu); }))
      finding.severity = Severity::warning;
    const char* mask = traits_of(scan_.vendor).masks.front();
    if (std::ranges::count(record_.visible, first.id, &Gpu::id) > 0) {
      finding.message += " It sees several GPUs, and selected another one.";
      finding.fix =
          "Have the program select device $GPUSEAT_DEVICE before its first GPU call, or "
          "hide the other GPUs with --expose own.";
    } else {
      std::string changed;
      for (const SeenProcess& process : observation_.processes) {
        if (changed.empty() &&
            (process.gpu == first.id || (process.gpu == first.uuid && !first.uuid.empty())))
          changed = changed_masks(process, scan_);
      }
      finding.message += changed.empty()
                             ? fmt::format(" It must have changed {} itself.", mask)
                             : fmt::format(" Its process was started with {}.", changed);
      finding.fix =
          fmt::format("Remove the line that sets {} from the program or its script.", mask);
    }
    findings_.push_back(finding);
  }

  void add_unused() {
    std::vector<Gpu> unused = given_;
    std::erase_if(unused, [&](const Gpu& gpu) { return is_used(gpu); });
    // A rank that nobody placed sees its neighbours' GPUs too, and is right to leave those alone.
    const bool among_ranks = !record_.seated && record_.local_size != 1 && record_.size != 1;
    if (unused.empty() || unused.size() == given_.size() || among_ranks) return;
    const bool chosen =
        record_.seated || !scan_.view().masks.empty() || scheduler_job(scan_.environment).exists;
    findings_.push_back(
        {"gpu-unused"_code, chosen ? Severity::warning : Severity::note,
         fmt::format("{} used {} of {} {}, and left {} unused.", name_,
                     given_.size() - unused.size(), chosen ? "its" : "the",
                     counted(given_.size(), chosen ? "GPU" : "visible GPU"), card_names(unused)),
         chosen
             ? "Request fewer GPUs, start one rank for each, or turn on the program's own use of "
               "several GPUs."
             : ""});
  }

  const Observation& observation_;
  const Scan& scan_;
  const Record& record_;
  std::string name_;
  std::vector<Gpu> given_;
  std::vector<Gpu> used_;
  Findings findings_;
};

}  // namespace

ProgramUsage usage_of(const Observation& observation, const Scan& scan) {
  ProgramUsage usage{observation.exit_status,
                     observation.signal,
                     std::chrono::duration<double>(observation.length).count(),
                     {}};
  for (const View& view : scan.views) {
    for (const Device& gpu : view.gpus) {
      const GpuHistory* history = observation.history_of(gpu);
      if (history != nullptr && history->used())
        usage.gpus.push_back(history->use_of(gpu, observation.length));
    }
  }
  return usage;
}

Findings judge_use(const Observation& observation, const Scan& scan, const Record& record,
                   const Findings& causes) {
  return UseJudge(observation, scan, record).run(causes);
}

std::string changed_masks(const SeenProcess& process, const Scan& scan) {
  std::vector<std::string> changes;
  for (const char* name : mask_variables()) {
    const auto value = process.variables.find(name);
    if (value == scan.environment.find(name)) continue;
    changes.push_back(value ? fmt::format("{}={}", name, excerpt(*value))
                            : fmt::format("{} unset", name));
  }
  return join(changes, " and ");
}

}  // namespace gpuseat
