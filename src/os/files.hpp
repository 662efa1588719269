// Small reads of /proc, /sys and /dev.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "model/machine.hpp"

namespace gpuseat {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

struct FileText {
  std::string text;
  int error = 0;  ///< errno; EFBIG past the limit
};

std::string error_text(int error);
FileText read_to_end(int descriptor, std::size_t limit);
/// Waits for a pipe's writer.
FileText read_file(const std::string& path, std::size_t limit);
/// Gives errno, or 0.
int write_all(int descriptor, std::string_view text);

/// Whether writing that much would pass `ulimit -f`, at which the kernel ends the process.
bool exceeds_file_size_limit(std::size_t bytes);
/// The file appears whole or not at all, and a failure leaves an older one as it was. Gives errno,
/// or 0.
int write_whole_file(const std::string& path, std::string_view text);

/// The kernel's files, or a copy of them under another folder.
class Files {
 public:
  Files() = default;
  explicit Files(std::string root) : root_(std::move(root)) {}

  [[nodiscard]] FileText read(const std::string& path,
                              std::size_t limit = limits::kernel_file_bytes) const;
  /// Trimmed; empty if unreadable.
  [[nodiscard]] std::string text(const std::string& path) const;
  /// Empty if unreadable.
  [[nodiscard]] CpuSet cpus(const std::string& path) const;
  [[nodiscard]] std::vector<std::string> list(const std::string& folder) const;
  /// The N of each entry called `prefix`N, rising.
  [[nodiscard]] std::vector<int> numbered(const std::string& folder, std::string_view prefix) const;
  [[nodiscard]] std::string link_target(const std::string& path) const;
  [[nodiscard]] bool exists(const std::string& path) const;
  /// Without opening it, which could start the GPU.
  [[nodiscard]] DeviceFile device_file(const std::string& path) const;
  [[nodiscard]] const std::string& root() const { return root_; }

  /// Makes later reads of `path` give this, without touching the file.
  void remember(const std::string& path, FileText text) { already_read_[path] = std::move(text); }

 private:
  std::string root_;
  std::map<std::string, FileText> already_read_;
};

/// The path with every link followed, or unchanged if that fails.
std::string real_path(const std::string& path);
std::string group_name(unsigned group);

}  // namespace gpuseat
