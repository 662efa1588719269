// gcov writes its counters when a process calls exit(), but most of gpuseat's processes end in
// exec, in _exit() or with a signal. In a coverage build, the linker's --wrap option sends those
// calls here first.
#include <sys/types.h>

#include <cstdlib>
#include <string_view>

extern "C" {

void __gcov_dump();
[[noreturn]] void __real__exit(int status);
int __real_execvp(const char* file, char* const* arguments);
ssize_t __real_write(int descriptor, const void* bytes, size_t size);

/// Keeps gcov quiet where it cannot write its files, as in a test that runs as another user.
[[gnu::destructor]] static void silence_gcov() { ::setenv("GCOV_ERROR_FILE", "/dev/null", 1); }

[[noreturn]] void __wrap__exit(int status) {
  silence_gcov();
  __gcov_dump();
  __real__exit(status);
}

int __wrap_execvp(const char* file, char* const* arguments) {
  silence_gcov();
  __gcov_dump();
  ::unsetenv("GCOV_ERROR_FILE");
  return __real_execvp(file, arguments);
}

/// Writes the counters before a helper's last message, after which its parent kills it.
ssize_t __wrap_write(int descriptor, const void* bytes, size_t size) {
  if (std::string_view(static_cast<const char*>(bytes), size) == "{\"kind\":\"done\"}\n") {
    silence_gcov();
    __gcov_dump();
  }
  return __real_write(descriptor, bytes, size);
}
}
