#include "model/build.hpp"

#include <algorithm>

namespace gpuseat {
namespace {

/// A version is encoded as 1000 * major + 10 * minor, so its last digit is normally 0. A last digit
/// of `any_minor` means that the minor version is unknown.
constexpr int any_minor = 1;

/// Sorts the targets and removes duplicates. Machine code (sm_*) comes before PTX (compute_*), and
/// sm_90 before sm_100.
void sort_unique(Targets& targets) {
  std::ranges::sort(targets, {}, [](const std::string& name) {
    const auto digits = std::min(name.find_first_of("0123456789"), name.size());
    const bool long_number = digits + 2 < name.size() && name[digits] == '1';
    return std::tuple(digits, long_number, std::string_view(name));
  });
  targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
}

}  // namespace

void DeviceCode::add(Targets targets) {
  constexpr std::size_t max_units = 256;
  sort_unique(targets);
  if (targets.empty() || std::ranges::count(units, targets) > 0) return;
  if (units.size() < max_units) return units.push_back(std::move(targets));
  incomplete = true;
}

Targets DeviceCode::all_targets() const {
  Targets all;
  for (const Targets& unit : units) all.insert(all.end(), unit.begin(), unit.end());
  sort_unique(all);
  return all;
}

std::string Build::title() const {
  // A Python extension's name is often just _C.so, so its package is included.
  if (const auto at = path.rfind("-packages/"); !is_framework() && at != std::string::npos)
    return escaped(path.substr(path.find('/', at) + 1));
  if (!is_framework()) return escaped(file_name_of(path));
  return fmt::format("{}{}{}", name_of(kind), version.empty() ? "" : " ", escaped(version));
}

std::string release_text(int version) {
  if (version % 10 == any_minor) return fmt::format("{}.x", version / 1000);
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::optional<int> parse_release(std::string_view text) {
  const auto parts = split(text.substr(0, text.find_first_not_of("0123456789.")), '.');
  const int major = parts.empty() ? 0 : parse_number(parts[0]).value_or(0);
  const int minor = parts.size() < 2 ? 0 : parse_number(parts[1]).value_or(0);
  if (major < 1 || major > 999 || minor > 99) return std::nullopt;
  return major * 1000 + (parts.size() < 2 || parts[1].empty() ? any_minor : minor * 10);
}

}  // namespace gpuseat
