// The little of an ELF file that tells how it uses GPUs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gpuseat {

struct ElfFile {
  /// Why it is no program for this machine, to follow its name; empty if it is one.
  std::string fault;
  bool executable = false;
  bool has_audit_library = false;  ///< which the loader would run, even to list the others
  std::vector<std::string> needed;
  std::map<std::string, std::string_view, std::less<>> sections;
};

/// The sections point into `bytes`.
ElfFile parse_elf(std::string_view bytes);

}  // namespace gpuseat
