// What the commands that leave a record share. Every rank of a node meets the same folder and the
// same drivers, so the node's first rank speaks for all.
#pragma once

#include "cli/command.hpp"
#include "record/rules/record.hpp"

namespace gpuseat::cli {

/// How a rank signs its lines on standard error.
std::string log_prefix(std::string_view host, int local_rank, std::optional<int> local_size);
std::string log_prefix(const Record& record);
/// Says what the record lacks, unless that is among `told`.
void report_caveats(const Invocation& invocation, const Record& record, const Findings& told = {});
/// A record that can't be written is reported, and stops nothing.
void try_to_write(const Invocation& invocation, const Request& request, const Record& record);

}  // namespace gpuseat::cli
