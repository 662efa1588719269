// This preloaded library makes sched_setaffinity report success, so that a benchmark can bind to
// the CPUs of a simulated node that this machine does not have.
#include <dlfcn.h>
#include <sys/syscall.h>

typedef long Syscall(long, long, long, long, long, long, long);

// This syscall() takes six arguments instead of libc's ellipsis, so that it can forward them all.
// NOLINTNEXTLINE(clang-diagnostic-*)
long syscall(long number, long a, long b, long c, long d, long e, long f) {
  static Syscall* real;
  if (!real) real = (Syscall*)dlsym(RTLD_NEXT, "syscall");
  const long result = real(number, a, b, c, d, e, f);
  return number == SYS_sched_setaffinity ? 0 : result;
}
