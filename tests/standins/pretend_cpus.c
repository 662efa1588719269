// This preloaded library makes a small machine appear to have many CPUs. It stores each process's
// affinity in $PRETEND_DIR/<pid>. A process without such a file inherits its parent's affinity, and
// the first process has all $PRETEND_CPUS CPUs (512 at most). A process's memory policy is stored
// in $PRETEND_DIR/-<pid>.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// The functions below replace libc's, so they must have libc's signatures.
// NOLINTBEGIN(*-inconsistent-declaration-parameter-name,*-no-int-to-ptr)

enum { BYTES = 64 };

static int parent_of(int pid) {
  char text[512] = "";
  snprintf(text, sizeof text, "/proc/%d/stat", pid);
  const int file = open(text, O_RDONLY);
  if (file < 0) return 0;
  const ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  text[size > 0 ? size : 0] = 0;
  const char* name_end = strrchr(text, ')');
  return name_end ? atoi(name_end + 4) : 0;
}

static int open_mask(int pid, int flags) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%d", getenv("PRETEND_DIR"), pid);
  return open(path, flags, 0666);
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t* mask) {
  if (size * 8 < (size_t)atoi(getenv("PRETEND_CPUS"))) return errno = EINVAL, -1;
  memset(mask, 0, size);
  for (pid = pid ? pid : getpid(); pid > 1; pid = parent_of(pid)) {
    const int file = open_mask(pid, O_RDONLY);
    if (file < 0) continue;
    const ssize_t got = read(file, mask, size < BYTES ? size : BYTES);
    close(file);
    if (got > 0) return 0;
  }
  for (int cpu = 0; cpu < atoi(getenv("PRETEND_CPUS")); ++cpu) CPU_SET_S(cpu, size, mask);
  return 0;
}

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t* mask) {
  cpu_set_t kept;
  CPU_ZERO(&kept);
  for (int cpu = 0; cpu < atoi(getenv("PRETEND_CPUS")); ++cpu)
    if (CPU_ISSET_S(cpu, size, mask)) CPU_SET(cpu, &kept);
  const int file = open_mask(pid ? pid : getpid(), O_WRONLY | O_CREAT);
  const ssize_t written = write(file, &kept, BYTES);
  close(file);
  return written == BYTES ? 0 : -1;
}

static long set_policy(long mode, const long* nodes) {
  const long policy[2] = {mode, nodes ? *nodes : 0};
  const int file = open_mask(-getpid(), O_WRONLY | O_CREAT);
  const ssize_t written = write(file, policy, sizeof policy);
  close(file);
  return written == sizeof policy ? 0 : -1;
}

static long get_policy(int* mode, long* nodes, long bits) {
  long policy[2] = {0, 0};
  const int file = open_mask(-getpid(), O_RDONLY);
  if (file >= 0 && read(file, policy, sizeof policy) < 0) policy[0] = 0;
  close(file);
  if (mode) *mode = (int)policy[0];
  if (nodes) *(long*)memset(nodes, 0, (size_t)(bits - 1) / 8) = policy[1];
  return 0;
}

long syscall(long number, ...) {
  long a[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; ++i) a[i] = va_arg(list, long);
  va_end(list);
  if (number == SYS_sched_setaffinity) return sched_setaffinity(a[0], a[1], (cpu_set_t*)a[2]);
  if (number == SYS_sched_getaffinity) {
    if (sched_getaffinity(a[0], a[1], (cpu_set_t*)a[2]) != 0) return -1;
    return a[1] < BYTES ? a[1] : BYTES;
  }
  if (number == SYS_set_mempolicy) return set_policy(a[0], (long*)a[1]);
  if (number == SYS_get_mempolicy && a[4] == 0) return get_policy((int*)a[0], (long*)a[1], a[2]);
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

// NOLINTEND(*-inconsistent-declaration-parameter-name,*-no-int-to-ptr)
