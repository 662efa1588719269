// Records of this process, and their files.
#pragma once

#include "node/surveying.hpp"
#include "record/record.hpp"

namespace gpuseat {

/// What a record needs to be read.
inline constexpr Scope record_scope{.places = true, .nics = true, .details = true};

/// This process as it is now.
Record observe(const Survey& survey, Identity self, const std::vector<std::string>& patterns);
/// The same, from the start.
Record observe_process(const Caller& caller, const SeatOptions& options,
                       const std::vector<std::string>& patterns);

/// Makes the folder if need be. The file appears whole, and replaces none. Gives its path, or
/// throws.
std::string save_record(const std::string& folder, const Record& record);
/// The paths of the *.json files in a folder and below it, in order. A file stands for itself.
std::vector<std::string> find_records(const std::string& folder);
/// Throws if the file is not a record.
Record read_record(const std::string& path);

}  // namespace gpuseat
