// This preloaded library simulates a file server that is down. Opening a file takes 30 seconds if
// its path contains the value of STANDIN_STALL.
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int open(const char* file, int oflag, ...) {
  va_list rest;
  va_start(rest, oflag);
  const int mode = (oflag & O_CREAT) != 0 ? va_arg(rest, int) : 0;
  va_end(rest);
  if (strstr(file, getenv("STANDIN_STALL"))) sleep(30);
  return openat(AT_FDCWD, file, oflag, mode);
}
