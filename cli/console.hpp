// Standard output and standard error.
#pragma once

#include <string_view>

#include "base/environment.hpp"
#include "base/terminal.hpp"

namespace gpuseat::cli {

Error unwritable(const std::string& path, int error);

class Console {
 public:
  explicit Console(const Environment& environment);

  [[nodiscard]] const Terminal& out() const { return out_; }
  /// Throws if standard output can't take it.
  static void print(std::string_view text);
  /// To standard error, in one write so that ranks' lines don't mix.
  void report(const Finding& finding, std::string_view prefix = "gpuseat") const;
  /// One line on standard error that the next replaces, only on a terminal. Empty text clears it.
  void progress(std::string_view text) const;
  [[nodiscard]] bool shows_progress() const { return shows_progress_; }

 private:
  Terminal out_;
  Terminal error_;
  bool shows_progress_;
};

}  // namespace gpuseat::cli
