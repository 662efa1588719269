// Preloaded, this accepts a binding to the CPUs of a made-up node, which this machine lacks.
#include <dlfcn.h>
#include <sys/syscall.h>

typedef long Syscall(long, long, long, long, long, long, long);

// NOLINTNEXTLINE(clang-diagnostic-*): without its ellipsis, so that it can hand all six on
long syscall(long number, long a, long b, long c, long d, long e, long f) {
  static Syscall* real;
  if (!real) real = (Syscall*)dlsym(RTLD_NEXT, "syscall");
  const long result = real(number, a, b, c, d, e, f);
  return number == SYS_sched_setaffinity ? 0 : result;
}
