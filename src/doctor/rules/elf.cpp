#include "doctor/rules/elf.hpp"

#include <elf.h>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace gpuseat {
namespace {

#if defined(__x86_64__)
constexpr unsigned own_processor = EM_X86_64;
#elif defined(__aarch64__)
constexpr unsigned own_processor = EM_AARCH64;
#else
constexpr unsigned own_processor = EM_PPC64;
#endif

std::string processor_name(unsigned machine) {
  switch (machine) {
    case EM_X86_64: return "x86-64";
    case EM_AARCH64: return "aarch64";
    case EM_PPC64: return "ppc64";
    case EM_386: return "32-bit x86";
    case EM_ARM: return "32-bit Arm";
    case EM_CUDA: return "an NVIDIA GPU alone";
    case EM_AMDGPU: return "an AMD GPU alone";
    default: return fmt::format("processor type {}", machine);
  }
}

std::string string_at(std::string_view table, std::uint64_t offset) {
  const std::string_view rest = bytes_at(table, offset, 4096);
  return std::string(rest.substr(0, rest.find('\0')));
}

std::string header_fault(std::string_view bytes, const Elf64_Ehdr& header) {
  if (bytes.empty()) return "is empty";
  if (bytes.starts_with("MZ")) return "is a Windows program";
  if (bytes.starts_with("\xcf\xfa\xed\xfe")) return "is a macOS program";
  if (!bytes.starts_with(ELFMAG)) return "is not a Linux program or library";
  if (bytes.size() < sizeof header) return "is cut short";
  if (header.e_machine != own_processor || header.e_ident[EI_CLASS] != ELFCLASS64) {
    return fmt::format("is built for {}, and this node is {}", processor_name(header.e_machine),
                       processor_name(own_processor));
  }
  const auto in_file = [&](std::uint64_t offset, std::uint64_t size) {
    return bytes_at(bytes, offset, size).size() == size;
  };
  if (!in_file(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)) ||
      !in_file(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)))
    return "is cut short";
  return {};
}

void read_dynamic(std::string_view entries, std::string_view strings, ElfFile& file) {
  constexpr std::size_t most_needed = 4096;
  for (std::size_t at = 0; at < entries.size() && file.needed.size() < most_needed;
       at += sizeof(Elf64_Dyn)) {
    const auto entry = value_at<Elf64_Dyn>(entries, at);
    if (entry.d_tag == DT_NEEDED) file.needed.push_back(string_at(strings, entry.d_un.d_val));
    if (entry.d_tag == DT_AUDIT || entry.d_tag == DT_DEPAUDIT) file.has_audit_library = true;
  }
}

}  // namespace

ElfFile parse_elf(std::string_view bytes) {
  ElfFile file;
  const auto header = value_at<Elf64_Ehdr>(bytes, 0);
  file.fault = header_fault(bytes, header);
  if (!file.fault.empty()) return file;
  file.executable = header.e_type == ET_EXEC;
  for (std::size_t at = 0; at < header.e_phnum; ++at) {
    const auto segment = value_at<Elf64_Phdr>(bytes, header.e_phoff + at * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_INTERP) file.executable = true;
    if (bytes_at(bytes, segment.p_offset, segment.p_filesz).size() < segment.p_filesz)
      file.fault = "is cut short";
  }
  const auto section_at = [&](std::size_t at) {
    return value_at<Elf64_Shdr>(bytes, header.e_shoff + at * sizeof(Elf64_Shdr));
  };
  const auto content = [&](const Elf64_Shdr& section) {
    return bytes_at(bytes, section.sh_offset, section.sh_type == SHT_NOBITS ? 0 : section.sh_size);
  };
  const std::string_view names = content(section_at(header.e_shstrndx));
  for (std::size_t at = 0; at < header.e_shnum; ++at) {
    const Elf64_Shdr section = section_at(at);
    file.sections.emplace(string_at(names, section.sh_name), content(section));
  }
  read_dynamic(file.sections[".dynamic"], file.sections[".dynstr"], file);
  return file;
}

}  // namespace gpuseat
