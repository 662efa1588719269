#pragma once

#include <string>
#include <vector>

#include "base/terminal.hpp"

namespace gpuseat {

// Cells.
/// Empty if there is none.
std::string number_text(std::optional<int> number);
/// To about three figures; empty if there is none, or it is not finite.
std::string real_text(std::optional<double> number);

/// Aligned columns. No value is ever cut: a table too wide for the terminal goes on in a second
/// band.
class Table {
 public:
  struct Column {
    std::string title;
    bool right = false;
  };

  /// The first `keys` columns repeat in each band. Any other is left out if all its cells are
  /// empty.
  Table(std::vector<Column> columns, std::size_t keys)
      : columns_(std::move(columns)), keys_(keys) {}

  void add(std::vector<std::string> cells, Tone tone = Tone::plain);
  /// Fills in a row's last column. The text must be printable.
  void set_last(std::size_t row, std::string cell) { rows_.at(row).cells.back() = std::move(cell); }
  [[nodiscard]] std::string text(const Terminal& terminal) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    Tone tone;
  };

  [[nodiscard]] std::string band(const std::vector<std::size_t>& shown,
                                 const std::vector<std::size_t>& widths,
                                 const Terminal& terminal) const;

  std::vector<Column> columns_;
  std::size_t keys_;
  std::vector<Row> rows_;
};

}  // namespace gpuseat
