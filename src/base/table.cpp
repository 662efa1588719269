#include "base/table.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace gpuseat {
namespace {

/// `gap` is the number of spaces between two columns.
constexpr std::size_t gap = 2;

}  // namespace

std::string number_text(std::optional<int> number) { return number ? std::to_string(*number) : ""; }

std::string real_text(std::optional<double> number) {
  if (!number || !std::isfinite(*number)) return "";
  return fmt::format("{:.{}f}", *number,
                     *number >= 9.995                 ? 1
                     : *number >= 0.1 || *number == 0 ? 2
                                                      : 4);
}

void Table::add(std::vector<std::string> cells, Tone tone) {
  cells.resize(columns_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back({std::move(cells), tone});
}

std::string Table::format_columns(const std::vector<std::size_t>& shown,
                                  const std::vector<std::size_t>& widths,
                                  const Terminal& terminal) const {
  const auto line = [&](const std::vector<std::string>& cells, Tone tone) {
    std::string text;
    for (const std::size_t at : shown) {
      const std::string cell = cells[at].empty() ? "-" : cells[at];
      const std::string padding(widths[at] - columns_of(cell), ' ');
      text += (columns_[at].right ? padding + cell : cell + padding) + std::string(gap, ' ');
    }
    return terminal.paint(text.substr(0, text.find_last_not_of(' ') + 1), tone) + "\n";
  };
  std::vector<std::string> titles;
  for (const Column& column : columns_) titles.push_back(column.title);
  std::string text = line(titles, Tone::bold);
  for (const Row& row : rows_) text += line(row.cells, row.tone);
  return text;
}

std::string Table::text(const Terminal& terminal) const {
  std::vector<std::size_t> widths(columns_.size());
  std::vector<std::size_t> shown;
  std::size_t key_width = 0;
  std::size_t used = 0;
  std::string text;
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    for (const Row& row : rows_) {
      if (row.cells[at] != blank) widths[at] = std::max(widths[at], columns_of(row.cells[at]));
    }
    if (widths[at] == 0 && at >= keys_) continue;
    widths[at] = std::max({widths[at], columns_of(columns_[at].title), std::size_t{1}});
    if (shown.size() > keys_ && used + widths[at] > terminal.width) {
      text += format_columns(shown, widths, terminal) + "\n";
      shown.resize(keys_);
      used = key_width;
    }
    shown.push_back(at);
    used += widths[at] + gap;
    if (at < keys_) key_width = used;
  }
  return text + format_columns(shown, widths, terminal);
}

}  // namespace gpuseat
