#include "api/caller.hpp"

#include <dlfcn.h>

#include "os/process.hpp"

namespace gpuseat {
namespace {

std::string find_helper() noexcept {
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(&find_helper), &library) == 0) return "gpuseat";
  const std::string file = real_path(library.dli_fname);
  const std::string folder = file.substr(0, file.rfind('/') + 1);
  // As in the build tree and most installs; as in a wheel; and as this build installs.
  for (const char* place : {"../bin/gpuseat", "bin/gpuseat"}) {
    if (Files().exists(folder + place)) return folder + place;
  }
  return folder + GPUSEAT_BIN_FROM_LIB "/gpuseat";
}

// Found while the library loads: its path may be relative, and the application may change folder.
const std::string helper_program = find_helper();

}  // namespace

Caller this_caller() { return {capture_environment(), helper_program}; }

}  // namespace gpuseat
