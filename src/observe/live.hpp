// Records of the processes that use this node's GPUs now, though they never heard of gpuseat.
#pragma once

#include "discovery/request.hpp"
#include "record/rules/record.hpp"

namespace gpuseat {

struct LiveRecords {
  std::vector<Record> records;
  Findings findings;  ///< what could not be seen
};

LiveRecords observe_live(Request request);

}  // namespace gpuseat
