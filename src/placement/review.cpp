#include "placement/review.hpp"

#include <algorithm>
#include <set>

#include "discovery/rules/visibility.hpp"
#include "launcher/scheduler.hpp"
#include "placement/exports.hpp"
#include "placement/review_links.hpp"

namespace gpuseat {
namespace {

void review_masks(Findings& findings, const Layout& layout, const Scan& scan, const Peers& peers) {
  if (scan.view().stacked_by_scheduler) {
    findings.push_back({"masks-stacked"_code, Severity::note,
                        fmt::format("{0} wrote {1} into two AMD masks, which would filter twice. "
                                    "The ranks get the GPUs that {0} meant.",
                                    scheduler_job(scan.environment).advice.title,
                                    excerpt(scan.view().masks.front().value)),
                        scheduler.stacked_masks_fix});
  }
  const auto selector = scan.environment.get("ONEAPI_DEVICE_SELECTOR");
  if (selector.empty() || predict_sycl(scan).count == 0) return;
  std::set<GpuShare> tried;
  for (std::size_t rank = 0; rank < layout.gpus.size(); ++rank) {
    // Check only ranks that take their GPUs from the same list as this process, because it can
    // write a visibility variable only for GPUs that it numbers itself.
    const std::size_t grant = layout.grant_of[rank];
    if (layout.gpus[rank].empty() || grant != layout.grant_of[peers.own.value_or(0)] ||
        !tried.insert(layout.gpus[rank]).second)
      continue;
    Seat seat;
    export_mask(seat, scan, layout.grants[grant], layout.gpus[rank], layout.expose);
    if (predict_sycl(with_variables(scan, seat.env)).count >= layout.gpus[rank].size()) continue;
    findings.push_back({"masks-stacked"_code, Severity::warning,
                        fmt::format("ONEAPI_DEVICE_SELECTOR={} filters each rank's GPUs again, so "
                                    "SYCL will show a rank too few GPUs.",
                                    excerpt(selector)),
                        "Choose the GPUs with the vendor's own mask, and keep only a backend in "
                        "the selector, such as 'level_zero:*'."});
    return;
  }
}

void review_sharing(Decision& decision, const Layout& layout, const Scan& scan, const Peers& peers,
                    const Settings& settings) {
  const auto& load = layout.load;
  std::size_t gpus = 0;
  std::size_t idle = 0;
  int fullest = 0;
  for (std::size_t grant = 0; grant < load.size(); ++grant) {
    for (std::size_t gpu = 0; gpu < load[grant].size(); ++gpu) {
      ++gpus;
      idle += load[grant][gpu] == 0 ? 1 : 0;
      fullest = std::max(fullest, load[grant][gpu]);
      const bool wanted = !peers.own || (layout.grant_of[*peers.own] == grant &&
                                         std::ranges::count(layout.gpus[*peers.own], gpu) > 0);
      if (wanted && load[grant][gpu] > 1) decision.shared.push_back(layout.grants[grant][gpu]);
    }
  }
  Findings& findings = decision.plan.findings;
  const std::size_t ranks =
      layout.gpus.size() - static_cast<std::size_t>(std::ranges::count(layout.gpus, GpuShare{}));
  if (idle > 0 && (ranks > 1 || layout.grants.front().front().mig))
    findings.push_back({"idle-gpu"_code, Severity::note,
                        fmt::format("{} of {} go to no rank.", idle, counted(gpus, "GPU"))});
  if (fullest < 2) return;

  const std::string used = counted(gpus - idle, "GPU");
  decision.sharing_summary = fmt::format("{} ranks would share {}", ranks, used);
  decision.fewer_ranks = fmt::format(
      "Run at most {} a node",
      counted(gpus / static_cast<std::size_t>(settings.gpus_per_rank.value_or(1)), "rank"));
  if (settings.no_share) {
    throw Error("shared-gpu"_code,
                fmt::format("{}, which {} forbids.", decision.sharing_summary,
                            settings.name_as_set("--no-share")),
                decision.fewer_ranks + ", or ask for more GPUs.");
  }
  Finding& shared = findings.emplace_back(
      Finding{"shared-gpu"_code, Severity::note,
              fmt::format("{} ranks share {}, up to {} on one GPU.", ranks, used, fullest)});
  const MpsTraits* mps = traits_of(scan.vendor).mps;
  const bool through_mps = settings.mps || scan.view().mps;
  if (mps != nullptr && !through_mps)
    shared.fix = "To run the ranks' kernels concurrently, use gpuseat run --mps.";
  if (mps != nullptr && through_mps && fullest > mps->most_clients) {
    shared.severity = Severity::warning;
    shared.message += fmt::format(" {}", mps->client_limit);
    shared.fix = "Run fewer ranks, or run without MPS.";
  }
  // --expose all is the default only for programs that select a GPU by local rank, such as
  // PyTorch's. They communicate through NCCL, so only they get a warning about a shared GPU.
  if (peers.gpus.default_expose != Expose::all) return;
  shared.severity = Severity::warning;
  shared.message += " NCCL and RCCL refuse two ranks on one GPU.";
  shared.fix = decision.fewer_ranks + ", or use the gloo backend and select $GPUSEAT_DEVICE.";
}

}  // namespace

std::string as_fix(const std::vector<std::string>& changes) {
  std::string fix = join(changes, ", and ") + ".";
  if (fix.front() >= 'a' && fix.front() <= 'z') fix.front() += 'A' - 'a';
  return fix;
}

void review(Decision& decision, const Layout& layout, const Scan& scan, const Peers& peers,
            const Settings& settings) {
  review_masks(decision.plan.findings, layout, scan, peers);
  review_links(decision.plan.findings, layout, scan, peers, settings);
  if (scan.machine.driver(scan.vendor).links_late)
    decision.own_codes.emplace_back("links-unknown"_code);
  if (peers.program) review_program(decision, *peers.program, layout, scan, peers, settings);
  if (peers.gpus.complete) review_sharing(decision, layout, scan, peers, settings);
  // Skip the CPU checks if the node was read from an hwloc XML file and the ranks keep their
  // inherited CPUs, because those CPU numbers mean nothing on the described node.
  if (scan.machine.live() || peers.cpus.pool) review_cpus(decision, layout, scan, peers, settings);
}

}  // namespace gpuseat
