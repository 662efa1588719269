// This parser reads only the parts of an ELF file that show how the file uses GPUs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gpuseat {

struct ElfFile {
  /// `fault` says why the file can't run on this machine, in words that follow the file's name,
  /// such as "is a Windows program". It is empty if the file has no such fault.
  std::string fault;
  bool executable = false;
  /// `has_audit_library` is true if the file names an audit library (DT_AUDIT or DT_DEPAUDIT). The
  /// dynamic loader runs such a library even when it only lists the file's dependencies.
  bool has_audit_library = false;
  /// `needed` lists the shared libraries that the file depends on (DT_NEEDED).
  std::vector<std::string> needed;
  /// `sections` maps the name of each ELF section to its contents.
  std::map<std::string, std::string_view, std::less<>> sections;
};

/// Parses the ELF file `bytes`. The result's sections point into `bytes`, which must outlive them.
ElfFile parse_elf(std::string_view bytes);

}  // namespace gpuseat
