// This is the smallest C program that gets its GPU from the gpuseat library.
#include <gpuseat/gpuseat.h>

int main(void) {
  int device = 0;
  return gpuseat_take_seat(0, 1, GPUSEAT_BIND_CPU, &device);
}
