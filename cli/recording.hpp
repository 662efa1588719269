// What the commands that leave a record share.
#pragma once

#include "cli/seated.hpp"
#include "record/record.hpp"

namespace gpuseat::cli {

struct RecordChoices {
  std::string folder;
  Words patterns;

  /// --record, or else the site's GPUSEAT_RECORD. Empty if there is to be no record.
  [[nodiscard]] std::string folder_under(const Environment& environment) const {
    return folder.empty() ? std::string(environment.get("GPUSEAT_RECORD")) : folder;
  }
};

Flag env_flag(Words& patterns);
/// --record and --env.
Flags record_flags(RecordChoices& choices);

/// The rank as it is after sitting down.
Record observe_seated(const Seated& seated, const RecordChoices& choices);
/// How a rank signs its lines on standard error.
std::string speaker_of(const Record& record);
/// A record that can't be written is reported, and stops nothing.
void try_to_write(const Call& call, const std::string& folder, const Record& record);
/// What the record lacks, said by each node's first rank.
void tell_caveats(const Call& call, const Record& record);

}  // namespace gpuseat::cli
