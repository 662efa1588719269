#include "doctor/binary.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/non_copyable.hpp"
#include "doctor/rules/elf.hpp"
#include "os/command.hpp"
#include "os/files.hpp"
#include "os/library.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

/// Only a few pages of a library's gigabyte are ever touched.
class MappedFile : NonCopyable {
 public:
  explicit MappedFile(const std::string& path) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (!file || ::fstat(file.get(), &status) != 0) error = errno;
    if (S_ISDIR(status.st_mode)) error = EISDIR;
    const auto size = static_cast<std::size_t>(status.st_size);
    void* start =
        error == 0 ? ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0) : MAP_FAILED;
    if (start == MAP_FAILED) return;
    ::madvise(start, size, MADV_RANDOM);
    bytes = {static_cast<const char*>(start), size};
  }
  ~MappedFile() { ::munmap(const_cast<char*>(bytes.data()), bytes.size()); }

  std::string_view bytes;
  int error = 0;
};

/// The libraries are loaded by name, so that no rank pays for them at its start.
std::string unpack_code(Packing packing, std::string_view packed, std::size_t size) {
  constexpr std::size_t largest = std::size_t{1} << 30U;
  if (size > largest) return {};
  std::string bytes(size, '\0');
  bool whole = false;
  if (packing == Packing::zstd) {
    static const Library zstd({"libzstd.so.1"});
    auto* frame_size =
        zstd.find<std::size_t(const void*, std::size_t)>("ZSTD_findFrameCompressedSize");
    auto* unpack =
        zstd.find<std::size_t(void*, std::size_t, const void*, std::size_t)>("ZSTD_decompress");
    whole = frame_size != nullptr &&
            unpack(bytes.data(), size, packed.data(),
                   std::min(packed.size(), frame_size(packed.data(), packed.size()))) == size;
  } else if (packing == Packing::lz4) {
    static const Library lz4({"liblz4.so.1"});
    auto* unpack = lz4.find<int(const char*, char*, int, int)>("LZ4_decompress_safe");
    whole =
        unpack != nullptr && unpack(packed.data(), bytes.data(), static_cast<int>(packed.size()),
                                    static_cast<int>(size)) == static_cast<int>(size);
  } else {
    static const Library zlib({"libz.so.1"});
    auto* unpack = zlib.find<int(void*, std::size_t*, const void*, std::size_t)>("uncompress");
    whole = unpack != nullptr && unpack(bytes.data(), &size, packed.data(), packed.size()) == 0;
  }
  return whole ? bytes : "";
}

/// Whether it is "libcudart.so.12", or a wheel's copy such as "libcudart-9335f6a2.so.12".
bool is_library(std::string_view file, std::string_view stem) {
  return file.substr(0, file.find_first_of(".-")) == stem;
}

std::optional<int> release_in_name(std::string_view file) {
  const auto at = file.rfind(".so.");
  return at == std::string_view::npos ? std::nullopt : parse_release(file.substr(at + 4));
}

std::string system_loader() {
  Dl_info loader{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives its address as a number
  ::dladdr(reinterpret_cast<const void*>(::getauxval(AT_BASE)), &loader);
  return loader.dli_fname != nullptr ? loader.dli_fname : "";
}

}  // namespace

Binary read_binary(const std::string& path) {
  const MappedFile file(path);
  const ElfFile elf = parse_elf(file.bytes);
  Binary binary{{.kind = elf.executable ? BuildKind::executable : BuildKind::library, .path = path},
                file.error != 0 ? "can't be read: " + error_text(file.error) : elf.fault,
                !elf.needed.empty() && !elf.has_audit_library};
  Build& build = binary.build;
  for (const Vendor vendor : vendors) {
    const BuildTraits& traits = *traits_of(vendor).builds;
    if (traits.code_section != nullptr && elf.sections.contains(traits.code_section)) {
      build.vendor = vendor;
      build.code = traits.read_code(elf.sections.find(traits.code_section)->second, unpack_code);
      build.runtime_version = build.code.toolkit;
    }
    for (const std::string& name : elf.needed) {
      const bool runtime = is_library(name, traits.runtime_library);
      if (runtime || (traits.driver_library != nullptr && name == traits.driver_library))
        build.vendor = vendor;
      if (runtime && !build.runtime_version) build.runtime_version = release_in_name(name);
    }
    if (build.vendor) break;
  }
  return binary;
}

std::vector<std::string> resolve_libraries(Build& build, const Environment& environment) {
  const BuildTraits* traits = build.vendor ? traits_of(*build.vendor).builds : nullptr;
  const char* driver = traits != nullptr ? traits->driver_library : nullptr;
  // So the loader only lists them, and runs nothing of theirs (ld.so(8)).
  Environment listing = environment;
  listing.set("LD_TRACE_LOADED_OBJECTS", "1");
  for (const char* name : {"LD_WARN", "LD_BIND_NOW", "LD_AUDIT", "LD_DEBUG"})
    listing.set(name, std::nullopt);
  // The runtime loads the driver's library by name, along the same paths.
  if (driver != nullptr) listing.set("LD_PRELOAD", driver);
  const std::string listed =
      run_and_capture({system_loader(), real_path(build.path)}, listing).output;
  std::vector<std::string> others;
  for (const auto line : split(listed, '\n')) {
    const auto arrow = line.find(" => ");
    if (arrow == std::string_view::npos) continue;
    const std::string name(trim(line.substr(0, arrow)));
    const std::string path(line.substr(arrow + 4, line.rfind(" (0x") - arrow - 4));
    if (driver != nullptr && name == driver) {
      // A driver that is missing has a finding of its own.
      if (path != "not found") build.driver_library = path;
    } else if (path == "not found") {
      if (std::ranges::count(build.missing_libraries, name) == 0)
        build.missing_libraries.push_back(name);
    } else if (traits != nullptr && is_library(name, traits->runtime_library)) {
      build.runtime_library = real_path(path);
      if (!build.code.toolkit) build.runtime_version = release_in_name(build.runtime_library);
    } else {
      others.push_back(path);
    }
  }
  return others;
}

}  // namespace gpuseat
