// This file is the parent side of the copy benchmarks. It starts and monitors the helper processes
// that do the measuring.
#include "measure/copies.hpp"

#include <algorithm>
#include <cmath>

#include "record/rules/fault_location.hpp"

namespace gpuseat::bench {
namespace {

/// Returns the theoretical GB/s of the GPU's PCIe link in one direction, or nullopt if unknown. The
/// figure allows for the line encoding, but not for packet headers.
std::optional<double> link_limit(const Device& gpu) {
  if (!gpu.link_width || !gpu.link_gigatransfers) return std::nullopt;
  const double rate = *gpu.link_gigatransfers;
  const double payload = rate < 8 ? 8.0 / 10 : rate < 64 ? 128.0 / 130 : 242.0 / 256;
  return rate * payload * *gpu.link_width / 8;
}

/// Returns the address of the PCIe root port above `gpu`, which identifies a link that GPUs may
/// share. A GPU with no known root port gets its own address, so that it matches no other GPU.
std::string root_port(const Device& gpu) {
  const auto bridges = split(gpu.bridges, '/');
  return bridges.size() < 2 ? gpu.pci : std::string(bridges[1]);
}

Measurement measurement_of(const Message& message, const std::vector<Device>& gpus) {
  const Device& gpu = gpus.at(message.number<std::size_t>("from").value_or(0));
  Measurement result{message.text("test"),
                     {static_cast<const Gpu&>(gpu)},
                     message.number<std::uint64_t>("bytes").value_or(0)};
  if (const auto to = message.number<std::size_t>("to"))
    result.gpus.push_back(static_cast<const Gpu&>(gpus.at(*to)));
  if (const auto verified = message.number("verified")) result.verified = *verified != 0;
  if (const auto speed = parse_real(message.text("gb_per_s")); speed && std::isfinite(*speed))
    result.gb_per_s = speed;
  result.gflops = parse_real(message.text("gflops"));
  result.peak_gflops = parse_real(message.text("peak_gflops"));
  result.format = message.text("format");
  result.bad_address = message.number<std::uint64_t>("bad_address");
  const std::string processors = message.text("bad_processors");
  for (const auto id : split(processors, ','))
    result.bad_processors.push_back(parse_number(id).value_or(0));
  if (is_one_of(result.test, {"host_to_device", "device_to_host", "both_ways"})) {
    result.link = root_port(gpu);
    const double limit = link_limit(gpu).value_or(0) * (result.test == "both_ways" ? 2 : 1);
    // The PCIe limit is omitted if the copy was faster than it. The data then took another path, or
    // a virtual machine reports a false link.
    if (limit > 0 && result.gb_per_s.value_or(0) <= limit) result.link_limit_gb_per_s = limit;
  }
  return result;
}

void run_helper(const CopyJob& job, const Helpers& helpers, const Progress& progress,
                CopyResults& all) {
  const std::vector<Device>& gpus = job.gpus;
  std::vector<std::string> task{"bench", name_of(gpus.front().vendor), job.peers ? "peer" : "copy",
                                join(job.sizes, ","), join(job.skipped_pairs, ",")};
  for (const Device& gpu : gpus)
    task.insert(task.end(),
                {std::to_string(gpu.ordinal.value_or(0)), gpu.pci, gpu.near_cpus.to_string()});
  const std::string subject = job.peers ? counted(gpus.size(), "GPU") : describe(gpus.front());
  const std::size_t steps =
      job.peers ? gpus.size() * gpus.size() : 4 * std::max<std::size_t>(1, job.sizes.size());
  const auto child = helpers.start(task);
  Deadline deadline = Clock::now() + job.step_timeout;
  bool ended = false;
  for (std::size_t seen = 0; !ended && Clock::now() < deadline; seen = child->messages().size()) {
    progress(fmt::format("Measuring {}: {} of {} steps", subject, seen, steps));
    ended = child->wait(std::min(deadline, Clock::now() + std::chrono::milliseconds(200)));
    if (child->messages().size() > seen) deadline = Clock::now() + job.step_timeout;
  }
  progress("");
  collect_results(*child, job, ended, all);
}

}  // namespace

void collect_results(const Subprocess& child, const CopyJob& job, bool ended, CopyResults& all) {
  const std::vector<Device>& gpus = job.gpus;
  const std::string subject = job.peers ? counted(gpus.size(), "GPU") : card_name(gpus.front());
  bool corrupt = false;
  std::vector<std::string> pairs;
  for (const Message& message : child.messages()) {
    if (auto error = message.kind == "error" ? message.value<Finding>() : std::nullopt) {
      error->message = subject + ": " + error->message;
      all.findings.push_back(*error);
    }
    if (message.kind == "note") {
      all.findings.push_back({"not-checked"_code, Severity::note,
                              fmt::format("{}: {}", subject, message.text("text"))});
    }
    if (message.kind != "result") continue;
    const Measurement& result = all.results.emplace_back(measurement_of(message, gpus));
    if (result.verified != false) continue;
    if (job.peers) pairs.push_back(join(result.gpus, " to ", describe));
    const std::string location =
        fault_location(gpus.front().vendor, result.bad_processors, result.bad_address);
    // Of the copies only the first wrong one is reported, since one fault spoils them all.
    if (std::exchange(corrupt, true) && location.empty()) continue;
    all.findings.push_back({"verify-failed"_code, Severity::error,
                            fmt::format("Data came out wrong in {}{}{}: {}.", result.test,
                                        result.bytes > 0 ? " of " + size_text(result.bytes) : "",
                                        location, join(result.gpus, " to ", card_name)),
                            job.peers ? "Check that the IOMMU and PCIe ACS allow peer access. If "
                                        "they do, report the cards by their serials."
                                      : "Drain the node, and report the card by its serial."});
  }
  if (pairs.size() > 1) {
    std::ranges::find(all.findings, "verify-failed"_code, &Finding::code)->message +=
        fmt::format(" All the wrong copies: {}.", join(pairs, "; "));
  }
  if (!ended) {
    all.findings.push_back({"runtime-hung"_code, Severity::error,
                            fmt::format("{}: the benchmark made no progress for {}.", subject,
                                        seconds_text(job.step_timeout)),
                            "Look for a stuck GPU in the kernel log (sudo dmesg | tail -n 50), or "
                            "allow longer with --timeout."});
  } else if (const auto& crash = child.crash()) {
    all.findings.push_back(
        {"runtime-crashed"_code, Severity::error,
         fmt::format("{}: the benchmark ended with {}.", subject, *crash),
         "If the host ran out of memory, choose a smaller --size. Otherwise run gpuseat doctor."});
  }
}

CopyResults run_copies(const CopyJob& job, const Helpers& helpers, const Progress& progress) {
  CopyResults all;
  if (job.peers) {
    run_helper(job, helpers, progress, all);
    return all;
  }
  for (const Device& gpu : job.gpus)
    run_helper({false, job.sizes, {gpu}, job.step_timeout}, helpers, progress, all);
  return all;
}

}  // namespace gpuseat::bench
