// This preloaded library denies access to files. A file listed in STANDIN_BARRED fails with EPERM,
// as under a device cgroup. A file listed in STANDIN_LABELLED fails with EACCES, as under SELinux.
#include <fcntl.h>

#include <cerrno>

#include "spec.hpp"

extern "C" int access(const char* name, int type) noexcept {
  for (const auto& [list, error] :
       {std::pair{"STANDIN_BARRED", EPERM}, {"STANDIN_LABELLED", EACCES}}) {
    for (const std::string& barred : standin::pieces(standin::variable(list), ',')) {
      if (!std::string(name).ends_with(barred)) continue;
      errno = error;
      return -1;
    }
  }
  return ::faccessat(AT_FDCWD, name, type, 0);
}
