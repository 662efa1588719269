// A vendor's library, loaded by its versioned name. Only helper processes and benchmarks load one.
#pragma once

#include <array>
#include <initializer_list>
#include <string>

#include "os/protocol.hpp"

namespace gpuseat {

class Library {
 public:
  /// Loads the first name that it can. Never unloads: vendors' exit handlers would be left
  /// dangling.
  Library(std::initializer_list<std::string> names);

  explicit operator bool() const { return handle_ != nullptr; }
  /// Why it could not be loaded.
  [[nodiscard]] const std::string& error() const { return error_; }
  /// The file, as the loader found it.
  [[nodiscard]] std::string path() const;

  /// Null if the library lacks it.
  template <typename Function>
  [[nodiscard]] Function* find(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  void* handle_ = nullptr;
  std::string error_;
};

/// Tells the parent which file was loaded, or why none was. Says whether one was.
bool report_library(const Library& library, const Send& send);

/// For a vendor's function to write text into.
class TextBuffer {
 public:
  static constexpr int size = 256;
  char* data() { return bytes_.data(); }
  [[nodiscard]] std::string text() const { return bytes_.data(); }

 private:
  std::array<char, size + 1> bytes_{};
};

/// Stands for the vendor's status where a library lacks the function.
inline constexpr unsigned missing_function = 0xffffffff;

/// A vendor function's name and type. Every one returns an enumeration, in which 0 is success.
template <typename... Parameters>
struct Entry {
  const char* name;

  unsigned operator()(const Library& library, Parameters... arguments) const {
    auto* function = library.find<unsigned(Parameters...)>(name);
    return function != nullptr ? function(arguments...) : missing_function;
  }
};

}  // namespace gpuseat
