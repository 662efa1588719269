// What the commands that leave a record share. Every rank of a node meets the same folder and the
// same drivers, so the node's first rank speaks for all.
#pragma once

#include "cli/command.hpp"
#include "record/rules/record.hpp"

namespace gpuseat::cli {

/// How a rank signs its lines on standard error.
std::string speaker_of(std::string_view host, int local_rank, std::optional<int> local_size);
std::string speaker_of(const Record& record);
/// Says what the record lacks, unless that is among `told`.
void tell_caveats(const Call& call, const Record& record, const Findings& told = {});
/// A record that can't be written is reported, and stops nothing.
void try_to_write(const Call& call, const Request& request, const Record& record);

}  // namespace gpuseat::cli
