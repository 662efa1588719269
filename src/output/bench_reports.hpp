// A rank's figures.
#pragma once

#include "output/terminal.hpp"
#include "record/record.hpp"

namespace gpuseat {

std::string copy_text(const Record& record, const Terminal& terminal);
/// A matrix over the visible GPUs.
std::string peer_text(const Record& record, const Terminal& terminal);
std::string bench_document(const Record& record, const Findings& findings);

}  // namespace gpuseat
