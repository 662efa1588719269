#include "base/cpu_text.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace gpuseat {

std::optional<CpuSet> parse_cpu_list(std::string_view list) {
  const auto items = split(trim(list), ',');
  std::vector<std::pair<int, int>> ranges;
  ranges.reserve(items.size());
  for (const auto item : items) {
    const auto dash = item.find('-');
    const auto low = parse_number(trim(item.substr(0, dash)));
    const auto high = dash == std::string::npos ? low : parse_number(trim(item.substr(dash + 1)));
    if (!low || !high || *low > *high || *high >= limits::cpus) return std::nullopt;
    ranges.emplace_back(*low, *high);
  }
  // Sort the ranges, so that each CPU is inserted only once however many ranges overlap.
  std::ranges::sort(ranges);
  CpuSet cpus;

  int next = 0;
  for (const auto& [low, high] : ranges) {
    for (next = std::max(next, low); next <= high; ++next) cpus.insert(next);
  }
  return cpus;
}

std::optional<CpuSet> parse_cpu_mask(std::string_view hex) {
  if (hex.starts_with("0x") || hex.starts_with("0X")) hex.remove_prefix(2);
  if (hex.empty() || hex.size() > limits::cpus / 4) return std::nullopt;
  CpuSet cpus;
  for (std::size_t place = 0; place < hex.size(); ++place) {
    const auto digit = parse_number<unsigned>(hex.substr(hex.size() - 1 - place, 1), 16);
    if (!digit) return std::nullopt;
    for (unsigned bit = 0; bit < 4; ++bit) {
      if ((*digit >> bit & 1U) != 0) cpus.insert(static_cast<int>(place * 4 + bit));
    }
  }
  return cpus;
}

std::optional<CpuSet> parse_cpu_list_or_masks(std::string_view text) {
  const std::string words = lower(text);
  if (!contains(words, "0x")) return parse_cpu_list(text);
  const auto items = split(words, ',');
  const auto is_word = [](std::string_view item) {
    return item == "0x0" || item.size() == std::string_view("0x00000000").size();
  };
  if (items.size() > 1 && std::ranges::all_of(items, is_word)) return std::nullopt;
  CpuSet cpus;
  for (const auto item : items) {
    const auto part =
        trim(item).starts_with("0x") ? parse_cpu_mask(trim(item)) : parse_cpu_list(item);
    if (!part || trim(item).empty()) return std::nullopt;
    cpus |= *part;
  }
  return cpus;
}

std::string mask_text(const CpuSet& cpus) {
  const auto numbers = cpus.to_vector();
  std::vector<unsigned> digits(numbers.empty() ? 1 : numbers.back() / 4 + 1);
  for (const int cpu : numbers) digits[digits.size() - 1 - cpu / 4] |= 1U << (cpu % 4);
  return "0x" + join(digits, "", [](unsigned digit) { return fmt::format("{:x}", digit); });
}

CpuSet without(const CpuSet& cpus, const CpuSet& unwanted) {
  CpuSet rest;
  for (const int cpu : cpus.to_vector()) {
    if (!unwanted.contains(cpu)) rest.insert(cpu);
  }
  return rest;
}

std::string ranges_text(const std::vector<int>& numbers) {
  std::string text;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::size_t start = i;
    while (i + 1 < numbers.size() && numbers[i + 1] - 1 == numbers[i]) ++i;
    text += (start == 0 ? "" : ",") + std::to_string(numbers[start]);
    if (i > start) text += "-" + std::to_string(numbers[i]);
  }
  return text;
}

}  // namespace gpuseat
