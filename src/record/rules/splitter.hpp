// Finds the records in any text: JSON Lines, files joined by cat, an array, an audit's JSON, or a
// job's log. A record is an object that has the keys "host" and "visible".
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace gpuseat {

class RecordSplitter {
 public:
  /// Gets each record's text and the line on which it ends. The text is empty if it broke off.
  using Take = std::function<void(std::string text, std::size_t line)>;

  explicit RecordSplitter(Take take) : take_(std::move(take)) {}
  /// In pieces of any size.
  void feed(std::string_view bytes);
  void finish();

 private:
  struct OpenObject {
    std::size_t start;  ///< in text_
    unsigned keys;      ///< which of the telling ones it has had
  };

  void end_line();
  void scan_bytes(std::string_view bytes);
  /// Follows the byte of text_ at `at`, and says whether text_ is of no more use up to there.
  bool step(std::size_t at);
  bool close_object(std::size_t at);
  void abandon_objects();

  Take take_;
  std::size_t line_number_ = 1;
  std::string line_;
  bool line_began_ = false;
  std::map<std::string, std::string> cut_lines_;  ///< by srun's label

  std::string text_;
  std::vector<OpenObject> open_;
  std::size_t string_start_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  unsigned last_key_ = 0;
};

/// Such as "a gzip file", from its first bytes. Empty if it is not packed.
std::string_view packing_of(std::string_view start);

}  // namespace gpuseat
