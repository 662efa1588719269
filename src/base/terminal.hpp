// Text for people.
#pragma once

#include <limits>
#include <string>
#include <string_view>

#include "base/enums.hpp"

namespace gpuseat {

enum class Tone { plain, bold, faint, good, caution, bad };

/// What the stream being written to can show. The default suits a pipe or a file.
struct Terminal {
  std::size_t width = std::numeric_limits<int>::max();
  bool colour = false;

  [[nodiscard]] std::string paint(std::string_view text, Tone tone) const;
  /// Printable `text`, broken at blanks, ending in a newline. Each line starts with `indent`.
  [[nodiscard]] std::string paragraph(std::string_view text, std::string_view indent = "") const;
};

/// With control characters and bytes that are not UTF-8 as escapes, so that text stays text.
std::string printable(std::string_view text);
std::size_t columns_of(std::string_view printable_text);

/// Each with its evidence and its fix, after a blank line.
std::string findings_text(const Findings& findings, const Terminal& terminal);
/// For standard error, where ranks' lines mingle: one line for the cause and one for the fix.
std::string finding_lines(const Finding& finding, std::string_view prefix,
                          const Terminal& terminal);

}  // namespace gpuseat
