// Preloaded, this refuses the files named in STANDIN_BARRED as a device cgroup does: with EPERM.
#include <fcntl.h>

#include <cerrno>

#include "spec.hpp"

extern "C" int access(const char* name, int type) noexcept {
  for (const std::string& barred : standin::pieces(standin::variable("STANDIN_BARRED"), ',')) {
    if (!std::string(name).ends_with(barred)) continue;
    errno = EPERM;
    return -1;
  }
  return ::faccessat(AT_FDCWD, name, type, 0);
}
