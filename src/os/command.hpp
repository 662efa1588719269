// Other programs than gpuseat.
#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"

namespace gpuseat {

/// For exec. They point into `words`.
std::vector<char*> pointers_to(std::vector<std::string>& words);

/// The file that a shell would start for that word; empty if there is none.
std::string find_program(const std::string& word, const Environment& environment);

/// Starts it with no input, and with its standard output and error on `output`. Gives its pid, or
/// minus errno.
int start_command(std::vector<std::string> words, const Environment& environment, int output);

struct Outcome {
  std::string output;   ///< with standard error
  std::string failure;  ///< such as "signal 11 (Segmentation fault)"; empty if it ended well
};

/// It may never end, so call this only in a helper.
Outcome run_and_capture(const std::vector<std::string>& words, const Environment& environment);

}  // namespace gpuseat
