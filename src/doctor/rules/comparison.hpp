// These types hold the result of comparing gpuseat's answers with those of the real GPU runtime and
// of the vendor's smi tool.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace gpuseat {

struct ComparedRow {
  /// `no_claim` marks a row that only informs, because gpuseat predicts nothing about its subject.
  enum class Result { agrees, differs, not_compared, no_claim };

  std::string subject;
  /// `ours` is gpuseat's answer.
  std::string ours;
  /// `theirs` is the answer of the runtime or tool. If the row was not compared, it is the reason.
  std::string theirs;
  Result result;
};

/// A Comparison is one table of the hardware report.
struct Comparison {
  std::string title;
  /// `source` names the runtime or tool that gpuseat is compared with.
  std::string source;
  std::vector<ComparedRow> rows{};
  /// `omitted` says why the whole comparison was not made, and is empty if it was made.
  std::string omitted{};

  void add(std::string subject, std::string ours, std::string theirs, bool agrees) {
    rows.push_back({std::move(subject), std::move(ours), std::move(theirs),
                    agrees ? ComparedRow::Result::agrees : ComparedRow::Result::differs});
  }
  void skip(std::string subject, std::string ours, std::string reason) {
    rows.push_back({std::move(subject), std::move(ours), std::move(reason),
                    ComparedRow::Result::not_compared});
  }
  /// Returns how many rows have `result`. An omitted comparison counts as one row not compared.
  [[nodiscard]] std::size_t count(ComparedRow::Result result) const {
    if (!omitted.empty()) return result == ComparedRow::Result::not_compared ? 1 : 0;
    return static_cast<std::size_t>(std::ranges::count(rows, result, &ComparedRow::result));
  }
};

/// A ToolRun is the outcome of running an smi tool once.
struct ToolRun {
  /// `command` is the tool's name and arguments.
  std::string command;
  /// `output` holds what the tool printed, without colour codes. It is not yet escaped.
  std::string output{};
  /// `failure` says why the output can't be used, and is empty if the tool succeeded.
  std::string failure{};
};

struct Comparisons {
  std::vector<Comparison> tables;
  /// `quoted` holds the runs whose output the report quotes, because it was not understood or
  /// disagrees with gpuseat.
  std::vector<ToolRun> quoted{};

  [[nodiscard]] std::size_t count(ComparedRow::Result result) const {
    std::size_t sum = 0;
    for (const Comparison& table : tables) sum += table.count(result);
    return sum;
  }
};

}  // namespace gpuseat
