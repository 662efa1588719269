// Records of the processes that use this node's GPUs now, though they never heard of gpuseat.
#pragma once

#include "node/caller.hpp"
#include "record/record.hpp"

namespace gpuseat {

struct LiveRecords {
  std::vector<Record> records;
  Findings findings;  ///< what could not be seen
};

LiveRecords observe_live(const Caller& caller, const Options& options);

}  // namespace gpuseat
