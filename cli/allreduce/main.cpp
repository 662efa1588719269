// This file is gpuseat-allreduce, the only gpuseat program that links MPI. It uses MPI to start
// NCCL and to combine the ranks' results.
#include <unistd.h>

#include <ctime>
#include <map>

#include <gpuseat/detail/collect.hpp>

#include "cli/allreduce/watchdog.hpp"
#include "cli/bench.hpp"
#include "cli/dispatch.hpp"
#include "discovery/reports/reports.hpp"
#include "discovery/rules/diagnosis.hpp"
#include "measure/allreduce_report.hpp"
#include "measure/reports/bench_reports.hpp"
#include "model/names.hpp"
#include "os/process.hpp"

namespace gpuseat::cli {
namespace {

std::string local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%F %T", ::localtime_r(&now, &parts))};
}

void refuse_shared_gpus(const std::vector<Record>& ranks) {
  std::map<std::pair<std::string, std::string>, std::size_t> first_on;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const Gpu& gpu = ranks[rank].gpus.front();
    const auto [entry, is_first] = first_on.try_emplace({ranks[rank].host, gpu.id}, rank);
    if (is_first) continue;
    throw Error("shared-gpu"_code,
                fmt::format("Ranks {} and {} both have {} on {}, but NCCL needs one GPU per rank.",
                            entry->second, rank, card_name(gpu), ranks[rank].host),
                "Start no more ranks on a node than it has GPUs.");
  }
}

/// Waits for all ranks and finalises MPI. A launcher kills the job when the first rank fails, so no
/// rank may exit until every rank has written its output.
void finalize_together() {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

class AllreduceOverMpi : public Allreduce {
 public:
  int run(const Invocation& invocation) override {
    bench::AllreduceReport report{settings(), invocation.words, local_time()};
    report.arguments.insert(report.arguments.begin(), "gpuseat");
    const auto sizes = settings().sizes();
    Watchdog watchdog(timeout(), [&](const std::string& step) {
      abort_rank(
          invocation,
          {"runtime-hung"_code, Severity::error,
           fmt::format("There was no progress for {} while {}. Another rank may have failed.",
                       seconds_text(timeout()), step),
           "Read the other ranks' messages, and rerun with NCCL_DEBUG=WARN or a longer "
           "--timeout."});
    });
    try {
      prepare(invocation, report, watchdog);
    } catch (const Error& error) {
      // prepare() throws the same error on every rank, so only rank 0 prints it.
      if (rank_ == 0) print_error(invocation, error.finding());
      finalize_together();
      return exit_status_of(error.finding());
    }
    try {
      measure(invocation, sizes, report, watchdog);
    } catch (const Error& error) {
      abort_rank(invocation, error.finding());
    }
    watchdog.begin("writing the results");
    if (rank_ == 0) add_findings(record_, report.findings);
    std::exception_ptr failure;
    try {
      save(invocation, record_);
      if (rank_ == 0) write_reports(invocation, report);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    watchdog.begin("ending MPI");
    finalize_together();
    if (failure) std::rethrow_exception(failure);
    return has_error(report.findings) ? exit_status::finding : exit_status::success;
  }

 private:
  void print_error(const Invocation& invocation, const Finding& finding) const {
    invocation.console.report(finding,
                              fmt::format("gpuseat [{} rank {}]", escaped(host_name()), rank_));
    if (invocation.json && rank_ == 0) write_all(STDOUT_FILENO, findings_document({finding}));
  }

  /// Prints `finding` and exits. It skips MPI_Finalize, which would deadlock with the ranks that
  /// are waiting for this rank.
  [[noreturn]] void abort_rank(const Invocation& invocation, const Finding& finding) const {
    print_error(invocation, finding);
    ::_exit(exit_status::finding);
  }

  void prepare(const Invocation& invocation, bench::AllreduceReport& report, Watchdog& watchdog) {
    // The rank takes its GPU before MPI_Init, because MPI_Init may start the GPU runtime, which
    // then ignores later changes to CUDA_VISIBLE_DEVICES and similar variables.
    std::exception_ptr failure;
    watchdog.begin("taking a seat");
    try {
      Scan scan;
      record_ = seat_and_record(invocation, scan);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    watchdog.begin("starting MPI");
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    rank_ = rank;
    const auto texts = detail::share(MPI_COMM_WORLD, [&] {
      if (failure) std::rethrow_exception(failure);
      return describe_rank();
    });
    for (const std::string& text : texts) report.ranks.push_back(parse_record(text));
    report.ranks.front().env = record_.env;
    refuse_shared_gpus(report.ranks);
    watchdog.begin("starting the GPU");
    detail::share(MPI_COMM_WORLD, [&] {
      report.version = reducer_.emplace(record_.gpus.front(), settings()).version();
      return std::string();
    });
  }

  /// Checks the launch, and returns a short JSON record for the other ranks. The record holds this
  /// rank's number, host, process ID and GPU.
  std::string describe_rank() {
    if (ranks_ == 1 && record_.size > 1) {
      throw usage_error(
          "The launcher started several ranks, but MPI sees one: gpuseat-allreduce was "
          "built with another MPI.",
          "Use the launcher of that MPI (under Slurm, try srun --mpi=pmix), or rebuild gpuseat "
          "with -DMPI_C_COMPILER=mpicc");
    }
    if (rank_ == 0 && !json_file().empty() && ::access(json_file().c_str(), W_OK) != 0) {
      const std::string folder = json_file().substr(0, json_file().rfind('/') + 1) + ".";
      if (::access(folder.c_str(), W_OK) != 0) throw unwritable(json_file(), errno);
    }
    record_.gpus.resize(1);  // The all-reduce uses only the rank's first GPU.
    Record brief;
    brief.rank = record_.rank = rank_.load();
    record_.size = ranks_;
    brief.host = record_.host;
    brief.pid = record_.pid;
    brief.gpus = record_.gpus;
    return record_text(brief);
  }

  void measure(const Invocation& invocation, const std::vector<std::uint64_t>& sizes,
               bench::AllreduceReport& report, Watchdog& watchdog) {
    if (!reducer_) return;
    watchdog.begin("starting NCCL");
    nccl::UniqueId id = rank_ == 0 ? reducer_->new_id() : nccl::UniqueId{};
    MPI_Bcast(id.data(), sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    reducer_->join(id, rank_, ranks_);
    const std::size_t steps =
        sizes.size() * settings().elements.size() * settings().operations.size();
    for (const bench::Element element : settings().elements) {
      for (const bench::Operation operation : settings().operations) {
        for (const std::uint64_t size : sizes) {
          watchdog.begin("reducing " + size_text(size));
          if (rank_ == 0)
            invocation.console.progress(fmt::format("Reducing {}: {} of {} steps", size_text(size),
                                                    report.rows.size(), steps));
          MPI_Barrier(MPI_COMM_WORLD);
          combine_results(reducer_->measure(element, operation, size), report);
        }
      }
    }
    if (rank_ == 0) invocation.console.progress("");
  }

  /// Combines all ranks' measurements of one message size, and appends the result to `report`. Each
  /// time is the mean over the ranks, as in nccl-tests.
  void combine_results(bench::AllreduceRow row, bench::AllreduceReport& report) {
    const bool wrong_here = row.sides[0].wrong > 0 || row.sides[1].wrong > 0;
    for (auto& side : row.sides) {
      std::array sums{side.seconds / ranks_, side.wrong.value_or(0)};
      MPI_Allreduce(MPI_IN_PLACE, sums.data(), sums.size(), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      side.seconds = sums[0];
      if (side.wrong) side.wrong = sums[1];
    }
    int first_wrong = wrong_here ? rank_.load() : ranks_;
    MPI_Allreduce(MPI_IN_PLACE, &first_wrong, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (first_wrong < ranks_ && report.findings.empty()) {
      const Record& culprit = report.ranks.at(static_cast<std::size_t>(first_wrong));
      report.findings.push_back(
          {"verify-failed"_code, Severity::error,
           fmt::format("The {} of {} came out wrong, first on rank {}: {} on {}.",
                       name_of(row.operation), size_text(row.bytes()), first_wrong,
                       card_name(culprit.gpus.front()), culprit.host),
           "Run gpuseat bench copy and gpuseat bench peer to find the faulty GPU or link."});
    }
    Measurement& result = record_.results.emplace_back(
        Measurement{"allreduce", {record_.gpus.front()}, row.bytes(), row.gb_per_s(row.sides[0])});
    if (row.sides[0].wrong) result.verified = !wrong_here;
    report.rows.push_back(row);
  }

  void write_reports(const Invocation& invocation, bench::AllreduceReport& report) const {
    report.end_time = local_time();
    if (!json_file().empty()) {
      const int error = write_atomically(json_file(), bench::nccl_tests_json(report));
      if (error != 0) report.findings.push_back(unwritable(json_file(), error).finding());
    }
    if (invocation.json) {
      Record job = record_;
      for (std::size_t at = 0; at < report.rows.size(); ++at) {
        const auto& [out_of_place, in_place] = report.rows[at].sides;
        if (out_of_place.wrong)
          job.results[at].verified = out_of_place.wrong == 0 && in_place.wrong == 0;
        for (std::size_t rank = 1; rank < report.ranks.size(); ++rank)
          job.results[at].gpus.push_back(report.ranks[rank].gpus.front());
      }
      return Console::print(bench_document(job, report.findings));
    }
    Console::print(bench::allreduce_text(report, invocation.console.out()));
    for (const Finding& finding : report.findings) invocation.console.report(finding);
  }

  std::atomic<int> rank_ = 0;  // `rank_` is atomic because the watchdog thread reads it.
  int ranks_ = 1;
  Record record_;
  std::optional<bench::Reducer> reducer_;
};

}  // namespace
}  // namespace gpuseat::cli

int main(int argc, char** argv) {
  return gpuseat::cli::run_program(argc, argv, [] {
    gpuseat::cli::Commands commands;
    commands.push_back(std::make_unique<gpuseat::cli::AllreduceOverMpi>());
    return commands;
  });
}
