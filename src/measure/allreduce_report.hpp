#pragma once

#include "base/terminal.hpp"
#include "measure/allreduce.hpp"
#include "record/rules/record.hpp"

namespace gpuseat::bench {

struct AllreduceReport {
  AllreduceSettings settings;
  std::vector<std::string> arguments;
  std::string start_time;
  std::string end_time{};
  int version = 0;
  std::vector<Record> ranks{};  ///< each with its GPU
  std::vector<AllreduceRow> rows{};
  Findings findings{};
};

/// In the layout of nccl-tests' -J, format 3, with each device's serial and UUID added.
std::string nccl_tests_json(const AllreduceReport& report);
std::string allreduce_text(const AllreduceReport& report, const Terminal& terminal);

}  // namespace gpuseat::bench
