// What one rank had.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launcher/rank.hpp"
#include "model/scan.hpp"

namespace gpuseat {

inline constexpr const char* arithmetic_test = "arithmetic";

/// One figure of a benchmark.
struct Measurement {
  std::string test;
  std::vector<Gpu> gpus;  ///< one, or the source and the target
  std::uint64_t bytes = 0;
  std::optional<double> gb_per_s{};
  std::optional<bool> verified{};
  std::optional<double> link_limit_gb_per_s{};
  /// The same for GPUs that reach the host through one PCIe root port. Between GPUs, topo's word.
  std::string link{};
  std::optional<double> gflops{};       ///< of the arithmetic test, in FP32
  std::optional<double> peak_gflops{};  ///< at the clock that was read meanwhile
};

/// Over a whole check. The clock is the mean under load.
struct CardHealth : HealthReadings {
  std::string id;
};

struct Record {
  std::string job;
  std::string step;
  std::string launch;  ///< the process that started this node's ranks; tells apart jobs of one name
  std::string launcher;
  std::optional<int> rank;
  std::optional<int> size;
  std::optional<int> local_rank;
  std::optional<int> local_size;
  std::string host;
  std::optional<int> pid;
  std::string program;
  std::optional<std::int64_t> time;  ///< milliseconds since 1970
  bool seated = false;
  std::vector<Gpu> gpus;  ///< its own: its seat, or the only one that it sees
  std::vector<Gpu> visible;
  std::vector<Gpu> granted;         ///< the job's on this node
  std::vector<std::string> barred;  ///< ids of GPUs that a cgroup or container keeps from it
  std::vector<std::string> stray;   ///< ids of other ranks' GPUs on which it holds a context
  std::vector<std::string> taken;   ///< in a live audit, ids of GPUs that other jobs use or lease
  std::string driver_version;
  CpuSet cpus;
  CpuSet cores;  ///< the first thread of each core that it may run on
  std::vector<int> numa;
  std::string memory_policy;
  bool cpuless_memory = false;  ///< the policy names HBM or the like, whose distance is unknown
  Environment::Variables env;
  std::vector<Measurement> results;
  std::vector<CardHealth> health;
  bool failed = false;  ///< it got no seat, or its program did not start
  Findings findings;
};

/// All that follows from values. The process has its ancestors, and `patterns` are as for --env.
Record make_record(const Scan& scan, const Identity& self,
                   const std::vector<std::string>& patterns);
/// The variables that bear on placement, and those that `patterns` match, with secrets masked.
Environment::Variables recorded_variables(const Environment& environment,
                                          const std::vector<std::string>& patterns);

std::string without_passwords(std::string value);

/// One JSON document.
std::string record_text(const Record& record);
/// The same on one line.
std::string record_line(const Record& record);
/// Throws if it is not a record.
Record parse_record(std::string_view text);
/// Throws if its values don't hold together.
void check_record(const Record& record);
/// Adds those whose message it lacks.
void add_findings(Record& record, const Findings& findings);

}  // namespace gpuseat
