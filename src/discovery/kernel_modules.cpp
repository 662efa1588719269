// This file finds where a kernel module is installed and what keeps it from loading. It follows the
// file formats in depmod(8) and modprobe.d(5).
#include "discovery/evidence.hpp"

#include <algorithm>
#include <set>

namespace gpuseat {
namespace {

/// Returns whether `path` is a file of the kernel module `name`. A suffix is allowed, because
/// Debian names NVIDIA's module nvidia-current, or after its driver branch.
bool is_module_file(std::string_view path, std::string_view name) {
  const std::string_view file = file_name_of(path);
  const auto end = file.find(".ko");
  if (end == std::string_view::npos || !file.starts_with(name)) return false;
  const auto words = split(file.substr(name.size(), end - name.size()), '-');
  return std::ranges::all_of(words, [](std::string_view word) {
    return is_one_of(word, {"", "current", "open", "tesla"}) || parse_number(word);
  });
}

std::string module_file(const Files& files, std::string_view name, const std::string& kernel) {
  const std::string top = "/lib/modules/" + kernel;
  const std::string listed = files.text(top + "/modules.dep");
  for (const auto line : split(listed, '\n')) {
    const auto path = line.substr(0, line.find(':'));
    if (is_module_file(path, name)) return fmt::format("{}/{}", top, path);
  }
  // Removing a kernel deletes its modules.dep but leaves its out-of-tree modules behind, so also
  // search the folders where those are installed.
  const std::string own(name);
  for (const std::string& folder :
       std::array<std::string, 7>{"updates/dkms", "updates", "extra", "extra/" + own,
                                  "weak-updates", "weak-updates/" + own, "kernel/drivers/video"}) {
    for (const std::string& file : files.list(fmt::format("{}/{}", top, folder))) {
      if (is_module_file(file, name)) return fmt::format("{}/{}/{}", top, folder, file);
    }
  }
  return {};
}

std::vector<std::string_view> words_in(std::string& line) {
  std::ranges::replace(line, '\t', ' ');
  auto words = split(trim(line), ' ');
  std::erase(words, "");
  return words;
}

bool blocks_module(std::string line, std::string_view name) {
  const auto words = words_in(line);
  if (words.size() < 2 || words[1] != name) return false;
  if (words[0] == "blacklist") return true;
  // An "install" line that runs modprobe, such as Debian's "install nvidia modprobe -i
  // nvidia-current", does not block the module.
  return words.size() == 3 && ((words[0] == "alias" && words[2] == "off") ||
                               (words[0] == "install" && !contains(words[2], "modprobe")));
}

void find_blocking_line(const Files& files, std::string_view name, KernelModule& module) {
  std::string command_line = files.text("/proc/cmdline");
  for (const auto word : words_in(command_line)) {
    const auto equals = word.find('=');
    if (word.substr(0, equals).ends_with("blacklist") &&
        std::ranges::count(split(word.substr(equals + 1), ','), name) > 0) {
      module.blocked_by = "/proc/cmdline";
      module.blocking_line = word;
    }
  }
  // A modprobe.d file overrides the files of the same name in later folders, so `seen` holds the
  // names that were already read.
  std::set<std::string> seen;
  for (const char* folder : {"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"}) {
    for (const std::string& file : files.list(fmt::format("{}/modprobe.d", folder))) {
      if (!file.ends_with(".conf") || !seen.insert(file).second) continue;
      const std::string path = fmt::format("{}/modprobe.d/{}", folder, file);
      const std::string text = files.text(path);
      for (const auto line : split(text, '\n')) {
        if (!module.blocked_by.empty() || !blocks_module(std::string(line), name)) continue;
        module.blocked_by = path;
        module.blocking_line = trim(line);
      }
    }
  }
}

}  // namespace

void find_kernel_module(const Files& files, std::string_view name, const std::string& kernel,
                        KernelModule& module) {
  module.kernels.clear();
  for (const std::string& release : files.list("/lib/modules")) {
    const std::string file = module_file(files, name, release);
    if (!file.empty()) module.kernels.push_back(release);
    if (release == kernel) module.file = file;
  }
  find_blocking_line(files, name, module);
}

}  // namespace gpuseat
