#include "doctor/reports/comparison_text.hpp"

#include <array>

#include "base/table.hpp"
#include "base/text.hpp"
#include "model/catalogue.hpp"

namespace gpuseat {
namespace {

std::string comparison_table(const Comparison& comparison) {
  const std::string title = "\n" + printable(comparison.title) + "\n";
  if (!comparison.omitted.empty())
    return title + "  not compared: " + printable(comparison.omitted) + "\n";
  // The subject comes last, because a mask is much longer than the other cells.
  Table table({{"agrees?"}, {"gpuseat says"}, {comparison.source + " says"}, {"about"}}, 4);
  for (const ComparedRow& row : comparison.rows) {
    const std::array words{"yes", "NO", "--", "n/a"};
    const bool skipped = row.result == ComparedRow::Result::not_compared;
    table.add(
        {words.at(static_cast<std::size_t>(row.result)), row.ours, skipped ? "" : row.theirs,
         skipped ? fmt::format("{} (not compared: {})", row.subject, row.theirs) : row.subject});
  }
  const std::string lines = table.text({});
  std::string text = title;
  for (const auto line : split(trim(lines), '\n')) text += fmt::format("  {}\n", line);
  return text;
}

/// Returns the start of a tool's output, indented and escaped, with its tabs expanded.
std::string quoted_output(const ToolRun& run) {
  constexpr std::size_t most_bytes = 16U << 10U;
  constexpr std::size_t tab_width = 8;
  if (trim(run.output).empty()) return "";
  std::string text = fmt::format("\nOutput of {}\n", run.command);
  for (const auto line : split(std::string_view(run.output).substr(0, most_bytes), '\n')) {
    if (trim(line).empty()) continue;
    std::string expanded;
    for (const char byte : line)
      expanded.append(byte == '\t' ? tab_width - expanded.size() % tab_width : 1,
                      byte == '\t' ? ' ' : byte);
    text += "  " + printable(expanded.substr(0, expanded.find_last_not_of(' ') + 1)) + "\n";
  }
  return text + (run.output.size() > most_bytes ? "  (The rest is left out.)\n" : "");
}

}  // namespace

std::string comparison_text(const Comparisons& comparisons) {
  using enum ComparedRow::Result;
  std::string text =
      "\nComparison with the real runtime and smi tool (GPUs are named by smi index)\n";
  for (const Comparison& table : comparisons.tables) text += comparison_table(table);
  for (const ToolRun& run : comparisons.quoted) text += quoted_output(run);
  return text + fmt::format("\nTotal: {} agree, {} differ, {} not compared.\n",
                            comparisons.count(agrees), comparisons.count(differs),
                            comparisons.count(not_compared));
}

std::vector<Finding> comparison_findings(const Comparisons& comparisons) {
  const std::size_t count = comparisons.count(ComparedRow::Result::differs);
  if (count == 0) return {};
  return {{"prediction-differs"_code, Severity::warning,
           fmt::format("The runtime or the smi tool contradicts gpuseat in {} of the comparison "
                       "below.",
                       counted(count, "row")),
           "Paste this report into an issue of gpuseat, and attach the output of gpuseat "
           "snapshot."}};
}

}  // namespace gpuseat
