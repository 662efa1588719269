#pragma once

#include <string>
#include <vector>

#include "base/terminal.hpp"

namespace gpuseat {

/// Formats `number` for a table cell. Returns an empty string if `number` is unset.
std::string number_text(std::optional<int> number);
/// Formats `number` to about three significant digits, for a table cell. Returns an empty string if
/// `number` is unset or not finite.
std::string real_text(std::optional<double> number);

/// A Table formats rows of text in aligned columns. It never truncates a cell: the columns that
/// don't fit the terminal continue in another block below.
class Table {
 public:
  struct Column {
    std::string title;
    /// `right` is true if the column is right-aligned.
    bool right = false;
  };

  /// An empty cell is shown as a dash. A cell that holds `blank` counts as empty, but has no dash.
  static constexpr const char* blank = " ";

  /// The first `keys` columns identify a row, and are repeated if the table is too wide and must be
  /// split. Any other column is omitted if all its cells are empty.
  Table(std::vector<Column> columns, std::size_t keys)
      : columns_(std::move(columns)), keys_(keys) {}

  void add(std::vector<std::string> cells, Tone tone = Tone::plain);
  /// Sets the last cell of a row. `cell` is not escaped, so pass it through printable() first.
  void set_last(std::size_t row, std::string cell) { rows_.at(row).cells.back() = std::move(cell); }
  [[nodiscard]] std::string text(const Terminal& terminal) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    Tone tone;
  };

  /// Formats the titles and all the rows, but only of the columns whose indices are in `shown`.
  [[nodiscard]] std::string format_columns(const std::vector<std::size_t>& shown,
                                           const std::vector<std::size_t>& widths,
                                           const Terminal& terminal) const;

  std::vector<Column> columns_;
  std::size_t keys_;
  std::vector<Row> rows_;
};

}  // namespace gpuseat
