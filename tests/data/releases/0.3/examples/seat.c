/* This example chooses a GPU for each rank under any launcher, in place of "rank % count". */
#include <gpuseat/gpuseat.h>
#include <stdio.h>

int main(void) {
  int device = 0;
  gpuseat_gpu gpu;
  if (gpuseat_require_gpus(1, 0) != GPUSEAT_OK ||
      gpuseat_take_seat(GPUSEAT_FROM_LAUNCHER, GPUSEAT_FROM_LAUNCHER, GPUSEAT_BIND_NONE, &device) !=
          GPUSEAT_OK ||
      gpuseat_gpu_at(device, &gpu) != GPUSEAT_OK) {
    fprintf(stderr, "%s Fix: %s\n", gpuseat_last_message(), gpuseat_last_fix());
    return 1;
  }
  printf("selects device %d, serial %s\n", device, gpu.serial);
  return 0;
}
