// The files that an audit is to read.
#pragma once

#include "model/machine.hpp"

namespace gpuseat {

struct RecordFile {
  std::string path;      ///< "-" is standard input
  bool required = true;  ///< a log that merely lies in the folder need hold no record
  bool regular = true;   ///< it can be read twice
};

/// A warning that names what is left out, and why.
Finding left_out(std::string_view what, const Finding& cause);

/// Each operand is a file, or a folder that is searched through its links too. What can't be
/// searched is added to `omissions`. Throws if an operand is missing.
std::vector<RecordFile> find_sources(const std::vector<std::string>& operands, Findings& omissions);

}  // namespace gpuseat
