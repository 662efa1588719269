#pragma once

#include "base/terminal.hpp"
#include "measure/allreduce.hpp"
#include "record/rules/record.hpp"

namespace gpuseat::bench {

/// AllreduceReport holds everything that is printed about one run of the all-reduce benchmark.
struct AllreduceReport {
  AllreduceSettings settings;
  std::vector<std::string> arguments;
  std::string start_time;
  std::string end_time{};
  int version = 0;
  /// `ranks` holds one record for each rank, whose `gpus` starts with the GPU that the rank used.
  std::vector<Record> ranks{};
  std::vector<AllreduceRow> rows{};
  Findings findings{};
};

/// Returns the report as JSON in the layout that nccl-tests writes with -J (format version 3), with
/// each device's serial number and UUID added.
std::string nccl_tests_json(const AllreduceReport& report);
/// Returns the report as two tables for a terminal: the ranks, and then the timings.
std::string allreduce_text(const AllreduceReport& report, const Terminal& terminal);

}  // namespace gpuseat::bench
