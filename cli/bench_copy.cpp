// This file implements the commands `gpuseat bench copy` and `gpuseat bench peer`.
#include <algorithm>

#include "audit/rules/pairs.hpp"
#include "cli/bench.hpp"
#include "cli/flags.hpp"
#include "discovery/read_machine.hpp"
#include "discovery/rules/diagnosis.hpp"
#include "measure/copies.hpp"
#include "measure/reports/bench_reports.hpp"

namespace gpuseat::cli {
namespace {

class BenchCopies : public Bench {
 public:
  explicit BenchCopies(bool peers) : peers_(peers) {}

  [[nodiscard]] Usage usage() const override {
    if (peers_)
      return {"bench peer", "Measure and verify copies between each pair of visible GPUs",
              "gpuseat bench peer\ngpuseat bench peer --size 1G --json", bench_settings};
    return {"bench copy", "Measure and verify copies to, from and within each of this rank's GPUs",
            "gpuseat bench copy\ngpuseat bench copy --sweep\nsrun gpuseat bench copy --record "
            "seats && gpuseat audit seats",
            bench_settings};
  }
  Flags flags() override {
    if (peers_) return with_timeout({size_flag("--size", "Bytes per copy (default 256M)", size_)});
    return with_timeout(
        {size_flag("--size",
                   "Bytes per copy, such as 4K or 1G (default: 64M over PCIe, 1G within the GPU)",
                   size_),
         switch_flag("--sweep", "Measure sizes of 4, 16, 64, ... bytes, up to 1G or --size",
                     sweep_)});
  }

  int run(const Invocation& invocation) override {
    Scan scan;
    Record record = seat_and_record(invocation, scan);
    bench::CopyJob job{peers_, sizes(), {}, timeout()};
    for (const Gpu& gpu : peers_ ? record.visible : record.gpus)
      job.gpus.push_back(*std::ranges::find(scan.view().gpus, gpu.id, &Device::id));
    bench::CopyResults measured;
    if (peers_ && job.gpus.size() < 2) {
      measured.findings.push_back(
          {"too-few-gpus"_code, Severity::note,
           "A peer copy needs two GPUs, but this process sees only one.",
           record.granted.size() > 1 ? "Start one rank per node, or add --expose all." : ""});
    } else {
      // --timeout limits each step of the benchmark, so the helper process gets an overall deadline
      // that is too long to matter.
      const Helpers helpers{invocation.caller.helper, scan.environment, std::chrono::hours(24)};
      measured = bench::run_copies(
          job, helpers, [&](std::string_view text) { invocation.console.progress(text); });
    }
    if (peers_ && !measured.results.empty()) {
      add_links(scan.machine, invocation.request(), scan.vendor);
      append(measured.findings, compare_pairs(scan.machine, job.gpus, measured.results));
    }
    record.results = std::move(measured.results);
    add_findings(record, measured.findings);
    save(invocation, record);
    if (invocation.json) {
      Console::print(bench_document(record, measured.findings));
    } else {
      Console::print((peers_ ? peer_text : copy_text)(record, invocation.console.out()));
      for (const Finding& finding : measured.findings) {
        if (finding.severity != Severity::note || record.local_rank == 0)
          invocation.console.report(finding, log_prefix(record));
      }
    }
    return has_error(measured.findings) ? exit_status::finding : exit_status::success;
  }

 private:
  [[nodiscard]] std::vector<std::uint64_t> sizes() const {
    const std::uint64_t largest = size_ > 0 || !sweep_ ? size_ : std::uint64_t{1} << 30U;
    std::vector<std::uint64_t> all;
    for (std::uint64_t size = 4; sweep_ && size < largest; size *= 4) all.push_back(size);
    if (largest > 0) all.push_back(largest);
    return all;
  }

  bool peers_;
  bool sweep_ = false;
  std::uint64_t size_ = 0;
};

}  // namespace

std::unique_ptr<Command> bench_copy_command() { return std::make_unique<BenchCopies>(false); }
std::unique_ptr<Command> bench_peer_command() { return std::make_unique<BenchCopies>(true); }

}  // namespace gpuseat::cli
