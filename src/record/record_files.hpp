// Records' files.
#pragma once

#include "os/subprocess.hpp"
#include "record/rules/record.hpp"

namespace gpuseat {

/// Makes the folder if need be. The file appears whole, and replaces none. Gives its path, or
/// throws.
std::string save_record(const Helpers& helpers, const std::string& folder, const Record& record);
/// Whether it names standard output ("-") or standard error, where a record goes as one line.
bool is_stream(std::string_view folder);

}  // namespace gpuseat
