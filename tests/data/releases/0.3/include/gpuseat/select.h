/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Chooses a rank's GPU, in place of `rank % count`. Copy this one file from gpuseat into a project.
 *
 * The file is C99 and C++11. It needs no library or linker flag, and gpuseat need not be installed.
 * The calls keep no state, print nothing, bind no CPUs and start no GPU runtime in this process.
 * Names that begin with `gpuseat_impl_` are private.
 */
#ifndef GPUSEAT_SELECT_H
#define GPUSEAT_SELECT_H

/* NOLINTBEGIN(modernize-*, readability-implicit-bool-conversion): this header is C. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/** Returns the ordinal that this rank passes to `cudaSetDevice` or its like.
 *
 * `device_count` is the number of devices that the program's runtime reports. The result is the
 * seat that `gpuseat run` gave this rank, or else libgpuseat's choice if that library can be
 * loaded, or else the launcher's local rank modulo `device_count`.
 * @return The result is from 0 to `device_count - 1`, and is -1 only if `device_count` is below 1.
 */
static inline int gpuseat_select_device(int device_count);
/** Writes why the program's runtime found no GPU, and what to do, into the `size` bytes of `text`.
 * `runtime_version` is the program's `CUDART_VERSION` or `HIP_VERSION`, with which libgpuseat can
 * recognise a driver that is too old, or is 0. 512 bytes hold most reasons; a longer one is cut.
 * @return The result is `text`.
 */
static inline const char* gpuseat_select_reason(int runtime_version, char* text, size_t size);

/** @cond */
#ifdef _MSC_VER
#pragma warning(push)
#pragma warning(disable : 4996) /* MSVC deprecates the standard getenv, fopen and sscanf. */
#endif

#if defined(__linux__) && defined(__GNUC__)
#include <dlfcn.h>
#include <unistd.h>
/* A weak reference needs no -ldl. It is null before glibc 2.34 if nothing has loaded libdl. */
static void* gpuseat_impl_dlsym(void*, const char*) __attribute__((weakref("dlsym")));

/* Stores the address of libgpuseat's function `name` in `*function`, or returns 0. dlopen is itself
 * looked up, because naming it makes a static link warn. A static program does not find it. */
static inline int gpuseat_impl_load(const char* name, void* function) {
  void* (*open_library)(const char*, int) = NULL;
  void* found = gpuseat_impl_dlsym ? gpuseat_impl_dlsym(NULL, "dlopen") : NULL;
  memcpy(&open_library, &found, sizeof found);
  if (found) found = open_library("libgpuseat.so.0", RTLD_NOW | RTLD_LOCAL);
  if (found) found = gpuseat_impl_dlsym(found, name);
  memcpy(function, &found, sizeof found);
  return found != NULL;
}
#define GPUSEAT_IMPL_MAY_EXIST(file) (access(file, F_OK) == 0)
#else
static inline int gpuseat_impl_load(const char* name, void* function) {
  return (void)name, (void)function, 0;
}
#define GPUSEAT_IMPL_MAY_EXIST(file) (*(file) != 0)
#endif

/* Moves the first word of the space-separated `*list` into `word`, or returns 0 if none is left. */
static inline int gpuseat_impl_next(const char** list, char word[64]) {
  int length = 0;
  if (sscanf(*list, "%63s%n", word, &length) != 1) return 0;
  *list += length;
  return 1;
}

/* Returns the first value that is not empty among the variables `names`, or else "". */
static inline const char* gpuseat_impl_value(const char* names) {
  char name[64];
  while (gpuseat_impl_next(&names, name)) {
    const char* value = getenv(name);
    if (value && *value) return value;
  }
  return "";
}

/* Returns the number that `text` holds before any slash or comma, or -1 if it holds none. */
static inline int gpuseat_impl_parse(const char* text) {
  const size_t digits = strspn(text, "0123456789");
  return digits > 0 && digits < 10 && strchr("/, \r\n", text[digits]) ? atoi(text) : -1;
}

static inline int gpuseat_impl_number(const char* names) {
  return gpuseat_impl_parse(gpuseat_impl_value(names));
}

/* A launcher is present if it has set `local_rank` and any variable in `needs`. `job` lists the
 * variables that identify one launch, and `daemons` the names of the process that starts ranks. */
typedef struct {
  const char *name, *needs, *local_rank, *local_size, *job, *daemons;
} gpuseat_impl_launcher;

/* A launcher that usually runs inside another comes first, as in libgpuseat's own table. */
static const gpuseat_impl_launcher gpuseat_impl_launchers[] = {
    {"torchrun", "LOCAL_WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE",
     "TORCHELASTIC_RUN_ID MASTER_ADDR MASTER_PORT TORCHELASTIC_RESTART_COUNT",
     "pt_elastic torchrun"},
    {"deepspeed", "LOCAL_SIZE", "LOCAL_RANK", "LOCAL_SIZE", "MASTER_ADDR MASTER_PORT",
     "deepspeed ds"},
    {"horovod", "", "HOROVOD_LOCAL_RANK", "HOROVOD_LOCAL_SIZE",
     "HOROVOD_GLOO_RENDEZVOUS_ADDR HOROVOD_GLOO_RENDEZVOUS_PORT", "horovodrun"},
    {"openmpi", "", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "PMIX_NAMESPACE",
     "mpirun mpiexec mpirun.openmpi mpiexec.openmpi orterun orted prterun prted prte oshrun"},
    {"mvapich2", "", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", "MPIRUN_ID",
     "mpispawn hydra_pmi_proxy"},
    {"hydra", "", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "", "hydra_pmi_proxy pmi_proxy"},
    {"mvapich", "", "MVP_COMM_WORLD_LOCAL_RANK", "MVP_COMM_WORLD_LOCAL_SIZE MPI_LOCALNRANKS", "",
     "mpispawn hydra_pmi_proxy"},
    {"jsrun", "", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE",
     "LSB_JOBID PMIX_NAMESPACE", ""},
    {"flux", "", "FLUX_TASK_LOCAL_ID", "", "FLUX_JOB_ID", "flux-shell"},
    {"pals", "PALS_RANKID", "PALS_LOCAL_RANKID PMI_LOCAL_RANK", "PALS_LOCAL_SIZE PMI_LOCAL_SIZE",
     "PALS_APID", ""},
    {"slurm", "", "SLURM_LOCALID", "", "SLURM_JOB_ID SLURM_STEP_ID", ""},
    {"generic", "", "LOCAL_RANK", "", "MASTER_ADDR MASTER_PORT", ""},
    {"none", "", "", "", "", ""}};

static inline int gpuseat_impl_is_present(const gpuseat_impl_launcher* launcher) {
  /* A batch script also has SLURM_LOCALID, but its step's id is absent, negative or huge. */
  const char* step = gpuseat_impl_value("SLURM_STEP_ID SLURM_STEPID");
  const int in_step = *step ? gpuseat_impl_parse(step) >= 0 : !!getenv("SLURM_STEP_TASKS_PER_NODE");
  if (gpuseat_impl_number(launcher->local_rank) < 0) return 0;
  if (*launcher->needs && !*gpuseat_impl_value(launcher->needs)) return 0;
  if (strcmp(launcher->name, "slurm") == 0) return in_step;
  /* Slurm's cray_shasta plugin sets the variables of PALS too. */
  return strcmp(launcher->name, "pals") != 0 || !in_step ||
         gpuseat_impl_number("PALS_RANKID") != gpuseat_impl_number("SLURM_PROCID");
}

/* Returns how many generations up the nearest process with one of `names` is, where 1 is the
 * parent, and sets `*pid` to its id. The result is 0 if there is no such process, or no /proc. */
static inline int gpuseat_impl_ancestor(const char* names, int* pid) {
  char path[32] = "/proc/self/stat";
  for (int generation = 0; *names && generation < 64; ++generation) {
    char name[64];
    char wanted[64];
    int parent = 0;
    FILE* file = fopen(path, "r");
    const int fields = file ? fscanf(file, "%d (%63[^)]) %*c %d", pid, name, &parent) : 0;
    if (file) fclose(file);
    if (fields != 3) break;
    for (const char* rest = names; generation > 0 && gpuseat_impl_next(&rest, wanted);)
      if (strcmp(name, wanted) == 0) return generation;
    snprintf(path, sizeof path, "/proc/%d/stat", parent);
  }
  return 0;
}

/* Returns whether both lists of variables hold a number, and the numbers differ. */
static inline int gpuseat_impl_differ(const char* names, const char* other_names) {
  const int one = gpuseat_impl_number(names);
  const int other = gpuseat_impl_number(other_names);
  return one >= 0 && other >= 0 && one != other;
}

/* Returns whether the process tree shows `later` to be inside `first`, against the table's order.
 * If the daemon of `later` is this process's parent, variables that contradict it are stale. */
static inline int gpuseat_impl_is_inside(const gpuseat_impl_launcher* later,
                                         const gpuseat_impl_launcher* first) {
  int pid = 0;
  if (strcmp(later->name, "slurm") == 0) return gpuseat_impl_ancestor("slurmstepd", &pid) == 1;
  const int later_generation = gpuseat_impl_ancestor(later->daemons, &pid);
  const int first_generation = gpuseat_impl_ancestor(first->daemons, &pid);
  if (first_generation > 0) return later_generation > 0 && later_generation < first_generation;
  return later_generation == 1 && (gpuseat_impl_differ(later->local_rank, first->local_rank) ||
                                   gpuseat_impl_differ(later->local_size, first->local_size));
}

static inline const gpuseat_impl_launcher* gpuseat_impl_innermost(void) {
  const gpuseat_impl_launcher* chosen = NULL;
  const gpuseat_impl_launcher* each = gpuseat_impl_launchers;
  for (; *each->local_rank; ++each)
    if (gpuseat_impl_is_present(each) && (!chosen || gpuseat_impl_is_inside(each, chosen)))
      chosen = each;
  return chosen ? chosen : each;
}

/* Returns whether `gpuseat run` exported its variables for this rank, and not for one of an outer
 * launcher. GPUSEAT_OWNER is "LAUNCHER:JOB:RANK:LOCAL_RANK", and GPUSEAT_SEAT is "RANK/RANKS". */
static inline int gpuseat_impl_owns_seat(const gpuseat_impl_launcher* launcher, int rank) {
  const char* owner = gpuseat_impl_value("GPUSEAT_OWNER");
  const char* last = strrchr(owner, ':');
  char word[64];
  int pid = 0;
  if (!last) return rank < 0 || rank == gpuseat_impl_number("GPUSEAT_SEAT");
  if (strncmp(owner, launcher->name, strlen(launcher->name)) != 0) return 0;
  owner += strlen(launcher->name);
  /* JOB is the values of the job's variables with dots between them, or else the daemon's id. */
  for (const char* names = launcher->job; gpuseat_impl_next(&names, word);) {
    const char* value = getenv(word);
    if (value && (!*owner || strncmp(owner + 1, value, strlen(value)) != 0)) return 0;
    if (value) owner += 1 + strlen(value);
  }
  const int by_daemon = !*launcher->job && gpuseat_impl_ancestor(launcher->daemons, &pid);
  if (*owner != ':' || (by_daemon && atoi(owner + 1) != pid)) return 0;
  if (*launcher->local_rank) return gpuseat_impl_parse(last + strspn(last, ":,")) == rank;
  return rank < 1 || strcmp(gpuseat_impl_value("GPUSEAT_SEAT"), "0/1") != 0;
}

/* Returns libgpuseat's choice, or -1 if the library is absent, fails, or may mean other GPUs. */
static inline int gpuseat_impl_ask_library(int device_count) {
  int (*count_gpus)(int*) = NULL;
  int (*take_seat)(const void*, void**) = NULL;
  int (*device_of)(const void*, int) = NULL;
  const char* (*finding_of)(const void*, int, const char*) = NULL;
  void (*free_seats)(void*) = NULL;
  void* seats = NULL;
  int count = 0;
  if (!gpuseat_impl_load("gpuseat_device_count", &count_gpus) ||
      !gpuseat_impl_load("gpuseat_take_seat_with", &take_seat) ||
      !gpuseat_impl_load("gpuseat_seat_device", &device_of) ||
      !gpuseat_impl_load("gpuseat_seats_finding", &finding_of) ||
      !gpuseat_impl_load("gpuseat_seats_free", &free_seats) || count_gpus(&count) != 0 ||
      count != device_count || take_seat(NULL, &seats) != 0)
    return -1;
  int device = device_of(seats, 0);
  for (int number = 0; finding_of(seats, number, "code"); ++number)
    if (strcmp(finding_of(seats, number, "code"), "vendor-chosen") == 0) device = -1;
  free_seats(seats);
  return device < device_count ? device : -1;
}

static inline int gpuseat_select_device(int device_count) {
  if (device_count < 2) return device_count == 1 ? 0 : -1;
  const gpuseat_impl_launcher* launcher = gpuseat_impl_innermost();
  const char* seat_gpus = gpuseat_impl_value("GPUSEAT_IDS");
  int rank = gpuseat_impl_number(launcher->local_rank);
  /* Under an unknown launcher, the rank in the whole job is the best number that is left. */
  if (rank < 0) rank = gpuseat_impl_number("PMI_RANK PMI_ID PMIX_RANK PALS_RANKID ALPS_APP_PE");
  if (rank < 0 && getenv("WORLD_SIZE")) rank = gpuseat_impl_number("RANK");
  const int seated = gpuseat_impl_owns_seat(launcher, rank);
  int device = seated ? gpuseat_impl_number("GPUSEAT_DEVICE") : -1;
  if (device >= device_count) device = -1;
  /* A seat's device 0 is wrong if a script has widened the mask since, which the library can see.
   * But the library would put all the ranks of an inner launcher on an outer seat's only GPU. */
  const int crowds = !seated && *seat_gpus && !strchr(seat_gpus, ',');
  if (!crowds && (device < 0 || (device == 0 && *seat_gpus))) {
    const int chosen = gpuseat_impl_ask_library(device_count);
    if (chosen >= 0) return chosen;
  }
  return device >= 0 ? device : (rank > 0 ? rank : 0) % device_count;
}

/* Returns why there is no GPU, and the fix, from what this process can see without libgpuseat. */
static inline const char* gpuseat_impl_own_reason(void) {
  const char* granted = "SLURM_JOB_GPUS SLURM_STEP_GPUS SLURM_GPUS_ON_NODE SLURM_SHARDS_ON_NODE";
  const char* mask = getenv("CUDA_VISIBLE_DEVICES");
  const char* files = "/dev/nvidiactl /dev/nvmap /dev/kfd /dev/dri/renderD128 /dev/dxg";
  char file[64];
  if (getenv("GPUSEAT_SEAT_NO_GPU"))
    return "gpuseat run gave this rank no GPU. Add the rank to --gpu-ranks.";
  if (getenv("SLURMD_NODENAME") && !*gpuseat_impl_value(granted))
    return "This Slurm job has no GPU. Submit it to a GPU partition, with --gres=gpu:1.";
  if (mask && (!*mask || *mask == '-') && *gpuseat_impl_value("FLUX_JOB_ID FLUX_ENCLOSING_ID"))
    return "This Flux job has no GPU for this task. Submit it with -g1.";
  if (mask && (!*mask || *mask == '-')) return "CUDA_VISIBLE_DEVICES hides every GPU. Unset it.";
  while (gpuseat_impl_next(&files, file))
    if (GPUSEAT_IMPL_MAY_EXIST(file))
      return "The runtime found no GPU. Check the driver, and any *_VISIBLE_DEVICES variable.";
  return "No GPU driver is available. Move to a GPU node, or pass the GPU into the container.";
}

static inline const char* gpuseat_select_reason(int runtime_version, char* text, size_t size) {
  int (*require_gpus)(int, int) = NULL;
  const char* (*message)(void) = NULL;
  const char* (*fix)(void) = NULL;
  const int loaded = !getenv("GPUSEAT_SEAT_NO_GPU") &&
                     gpuseat_impl_load("gpuseat_require_gpus", &require_gpus) &&
                     gpuseat_impl_load("gpuseat_last_message", &message) &&
                     gpuseat_impl_load("gpuseat_last_fix", &fix);
  const int status = loaded ? require_gpus(1, runtime_version) : 0;
  if (status == 1 || status == 2) /* These are GPUSEAT_NO_GPU and GPUSEAT_BROKEN. */
    return snprintf(text, size, "%s Fix: %s", message(), fix()) < 0 ? "" : text;
  return snprintf(text, size, "%s", gpuseat_impl_own_reason()) < 0 ? "" : text;
}

#ifdef _MSC_VER
#pragma warning(pop)
#endif
/** @endcond */
/* NOLINTEND(modernize-*, readability-implicit-bool-conversion) */
#endif
