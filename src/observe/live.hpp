// This file describes the processes that are using this node's GPUs now, for `gpuseat audit
// --live`. Those processes need not have been started by gpuseat.
#pragma once

#include "discovery/request.hpp"
#include "record/rules/record.hpp"

namespace gpuseat {

struct LiveRecords {
  std::vector<Record> records;
  /// `findings` reports the GPUs and processes that could not be inspected.
  Findings findings;
};

/// Returns a record for each process that has a context on one of this node's GPUs.
LiveRecords observe_live(Request request);

}  // namespace gpuseat
