// This program prints one line for each OpenMP thread, with the CPUs that the thread may use.
#include <sched.h>
#include <stdio.h>

int main(void) {
#pragma omp parallel
  {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
#pragma omp critical
    {
      for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &cpus)) printf("%d,", cpu);
      }
      printf("\n");
    }
  }
  return 0;
}
