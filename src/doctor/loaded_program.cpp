#include "doctor/loaded_program.hpp"

#include <algorithm>

#include "doctor/binary.hpp"
#include "doctor/frameworks.hpp"
#include "os/subprocess.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

/// Returns whether `path` is a library of a GPU vendor. Those hold code for many GPUs in many
/// parts, and choose among them as they run.
bool is_vendors_library(std::string_view path) {
  return std::ranges::any_of(vendors, [&](Vendor vendor) { return is_gpu_library(vendor, path); });
}

/// Returns whether the file `path` is named like a Python extension, and not like a library.
bool is_extension(std::string_view path) {
  return contains(path, ".cpython-") || !file_name_of(path).starts_with("lib");
}

/// Returns the framework that the file `path` belongs to, and stores the folder that holds its
/// package in `folder`. JAX's libraries are in packages such as jaxlib and jax_cuda13_plugin.
std::optional<BuildKind> framework_of(std::string_view path, std::string& folder) {
  constexpr std::string_view packages = "-packages/";
  const auto at = path.find(packages);
  if (at == std::string_view::npos) return std::nullopt;
  folder = path.substr(0, at + packages.size() - 1);
  const std::string_view rest = path.substr(at + packages.size());
  const std::string_view package = rest.substr(0, rest.find('/'));
  if (package == "jaxlib" || package.starts_with("jax_")) return BuildKind::jax;
  const auto kind = named<BuildKind>(package);
  return kind > BuildKind::library ? kind : std::nullopt;
}

}  // namespace

void serve_loaded_files(const std::vector<std::string>& paths, const Send& send) {
  std::map<std::string, std::set<BuildKind>> frameworks;
  for (const std::string& path : paths) {
    std::string folder;
    if (const auto kind = framework_of(path, folder)) {
      frameworks[folder].insert(*kind);
    } else if (!is_vendors_library(path)) {
      const Build build = read_binary(path).build;
      if (!build.code.units.empty()) send(Message{"build"}.set_value(build));
    }
  }
  for (const auto& [folder, kinds] : frameworks) {
    for (const Build& build : read_frameworks({folder}, kinds))
      send(Message{"build"}.set_value(build));
  }
}

void serve_extensions(const std::vector<std::string>& folders, const Send& send) {
  // A large environment on a network file system must not use up the deadline.
  const Deadline last = Clock::now() + std::chrono::seconds(2);
  for (const char* pattern : {"/*.so", "/*/*.so", "/*/*/*.so"}) {
    for (const std::string& packages : folders) {
      if (!packages.ends_with("-packages") || Clock::now() > last) continue;
      for (const std::string& path : matching_paths(packages + pattern)) {
        std::string folder;
        if (Clock::now() > last || framework_of(path, folder) || !is_extension(path)) continue;
        Build build = read_binary(path).build;
        build.optional = true;
        if (!build.code.units.empty()) send(Message{"build"}.set_value(build));
      }
    }
  }
}

}  // namespace gpuseat
