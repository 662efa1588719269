#include "doctor/rules/loader_log.hpp"

#include "base/limits.hpp"
#include "base/text.hpp"

namespace gpuseat {
namespace {

/// Returns a library's name without its version and a wheel's hash: "libcudart" for both
/// "libcudart.so.12" and "libcudart-9335f6a2.so.12".
std::string_view library_stem(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find(".so"));
  constexpr std::size_t hash_length = 8;
  const auto dash = stem.rfind('-');
  return dash != std::string_view::npos && stem.size() == dash + 1 + hash_length
             ? stem.substr(0, dash)
             : stem;
}

void insert_within_limit(std::set<std::string>& names, std::string_view name) {
  if (names.size() < limits::observed_files) names.emplace(name);
}

}  // namespace

void LoaderLog::feed(std::string_view lines) {
  constexpr std::string_view started = "calling init: ";
  constexpr std::string_view file = "file=";
  for (auto line : split(lines, '\n')) {
    line = trim(line.substr(line.find('\t') + 1));
    if (line.starts_with(started)) insert_within_limit(loaded_, line.substr(started.size()));
    if (!line.starts_with(file)) continue;
    const std::string_view path = line.substr(file.size(), line.find(" [") - file.size());
    const std::string_view name = file_name_of(path);
    insert_within_limit(line.ends_with("generating link map") ? found_ : requested_, name);
  }
}

std::vector<std::string> LoaderLog::missing() const {
  // Once the list of found libraries is full, any library may have been found.
  if (found_.size() >= limits::observed_files) return {};
  std::set<std::string_view> stems;
  for (const std::string& name : found_) stems.insert(library_stem(name));
  std::vector<std::string> names;
  std::ranges::copy_if(requested_, std::back_inserter(names), [&](const std::string& name) {
    return !stems.contains(library_stem(name));
  });
  return names;
}

}  // namespace gpuseat
