// Preloaded, this answers the calls to NVIDIA's kernel driver that read a compute mode.
// STANDIN_RULES lists "bus:rules," for each GPU. A GPU's id and instance are its bus.
// With STANDIN_HANG set, no call returns.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct Call {
  uint32_t client, object, command, kind;
  uint32_t* words;
  uint32_t size, status;
};

int ioctl(int file, unsigned long request, struct Call* call) {
  static uint32_t selected;
  if (request != 0xc020462a && request != 0xc020462b)
    return (int)syscall(SYS_ioctl, file, request, call);
  if (getenv("STANDIN_HANG")) pause();
  if (request == 0xc020462b) {
    if (call->kind == 0x80) selected = call->words[0];
    return 0;
  }
  if (call->command == 0x21b) call->words[2] = call->words[0];
  if (call->command == 0x205) call->words[2] = call->words[0];
  if (call->command == 0x201) memset(call->words, 0xff, call->size);
  unsigned bus = 0;
  unsigned rules = 0;
  int at = 0;
  for (const char* text = getenv("STANDIN_RULES"); sscanf(text, "%x:%u,", &bus, &rules) == 2;
       text = strchr(text, ',') + 1) {
    if (call->command == 0x201) call->words[at++] = bus;
    if (call->command == 0x20800131 && bus == selected) call->words[0] = rules;
  }
  return 0;
}
