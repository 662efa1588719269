// This test application does not link gpuseat. It prints one line of JSON with the GPUs that its
// runtime shows, the CPUs that it may use, and the variables that `gpuseat run` sets.
// Usage: probe [HIP_LIBRARY]
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static void print_gpus(const char* hip) {
  void* library = dlopen(hip ? hip : "libcuda.so.1", RTLD_NOW);
  if (!library) return;
  int (*init)(unsigned) = dlsym(library, hip ? "hipInit" : "cuInit");
  int (*get_count)(int*) = dlsym(library, hip ? "hipGetDeviceCount" : "cuDeviceGetCount");
  int (*get_pci)(char*, int, int) =
      dlsym(library, hip ? "hipDeviceGetPCIBusId" : "cuDeviceGetPCIBusId");
  int count = 0;
  if (init(0) == 0) get_count(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    char pci[32] = "";
    get_pci(pci, sizeof pci, ordinal);
    printf("%s\"%s\"", ordinal > 0 ? "," : "", pci);
  }
}

static void print_cpus(void) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  const char* comma = "";
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &cpus)) continue;
    printf("%s%d", comma, cpu);
    comma = ",";
  }
}

static const char* variable(const char* name) { return getenv(name) ? getenv(name) : ""; }

static int launched_rank(void) {
  const char* rank = getenv("OMPI_COMM_WORLD_RANK");
  if (!rank) rank = getenv("FLUX_TASK_RANK");
  if (!rank) rank = getenv("PMI_RANK");
  return atoi(rank ? rank : variable("SLURM_PROCID"));
}

int main(int argc, char** argv) {
  int rank = launched_rank();
  int ranks = 1;
#ifdef WITH_MPI
  const int one = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#endif
  static char line[1 << 16];
  // Buffer the output into a single write, so that ranks' lines do not interleave.
  setvbuf(stdout, line, _IOFBF, sizeof line);
  char host[64] = "";
  gethostname(host, sizeof host - 1);
  printf(
      "{\"rank\":%d,\"ranks\":%d,\"host\":\"%s\",\"seat\":\"%s\",\"device\":\"%s\",\"planned\":\"%"
      "s\",\"gpus\":[",
      rank, ranks, host, variable("GPUSEAT_SEAT"), variable("GPUSEAT_DEVICE"),
      variable("GPUSEAT_PCI"));
  print_gpus(argc > 1 ? argv[1] : NULL);
  printf("],\"cpus\":[");
  print_cpus();
  printf("]}\n");
  fflush(stdout);
#ifdef WITH_MPI
  MPI_Finalize();
#endif
  _exit(0);  // Skip HIP's exit handlers, which would wait for a GPU that does not exist.
}
