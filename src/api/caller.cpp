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
  // Look for the gpuseat program in ../bin (the build tree and most installs), then in bin (a
  // Python wheel). Fall back on the relative path that this build was configured to install to.
  for (const char* place : {"../bin/gpuseat", "bin/gpuseat"}) {
    if (Files().exists(folder + place)) return folder + place;
  }
  return folder + GPUSEAT_BIN_FROM_LIB "/gpuseat";
}

// `helper_program` is resolved when the library loads, because the library's path may be relative
// and the application may later change its working directory.
const std::string helper_program = find_helper();

}  // namespace

Caller this_caller() { return {capture_environment(), helper_program}; }

}  // namespace gpuseat
