/** @file
 * Declares gpuseat's interface for C99 and later.
 *
 * The calls are thread-safe, and do what those of gpuseat.hpp do. None starts a GPU runtime in the
 * calling process, changes its environment variables, prints a diagnostic or exits.
 *
 * A call that returns a ::gpuseat_status returns ::GPUSEAT_OK on success. After a failure,
 * gpuseat_last_code(), gpuseat_last_message() and gpuseat_last_fix() describe it. Besides the
 * statuses that each call lists, a bad `GPUSEAT_*` variable or a NULL in place of a required
 * pointer is ::GPUSEAT_BAD_ARGUMENT, and a child process that cannot be started is
 * ::GPUSEAT_FAILED.
 *
 * An option that the caller does not set comes from its `GPUSEAT_*` variable, or else from the
 * site's file, or else from its default (docs/settings.md). An `options` argument can be NULL,
 * which sets no option, except in gpuseat_options_set().
 */
#pragma once

#include <gpuseat/export.h>
#include <gpuseat/version.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*): this header is C. */

/** A gpuseat_status is the outcome of a call. docs/findings.md lists the status of each code. */
typedef enum {
  /** The call succeeded. */
  GPUSEAT_OK = 0,
  /** There is no driver, there is no usable GPU, or there are fewer GPUs than are needed. */
  GPUSEAT_NO_GPU = 1,
  /** The runtime does not start, a GPU has failed, or the driver is too old. */
  GPUSEAT_BROKEN = 2,
  /** An argument, an option, an environment variable or an input file is wrong. */
  GPUSEAT_BAD_ARGUMENT = 3,
  /** The call failed for another reason, which gpuseat_last_code() names. */
  GPUSEAT_FAILED = 4
} gpuseat_status;

/** This constant stands in for a local rank or a local size in gpuseat_take_seat(). */
enum { GPUSEAT_FROM_LAUNCHER = -1 };
/** @var GPUSEAT_FROM_LAUNCHER
 * gpuseat_take_seat() reads the number from the launcher's environment variables.
 */

/** These constants are the values of the `bind` argument of gpuseat_take_seat(). */
enum { GPUSEAT_BIND_NONE = 0, GPUSEAT_BIND_CPU = 1, GPUSEAT_BIND_CPU_AND_MEMORY = 2 };
/** @var GPUSEAT_BIND_NONE
 * The process keeps its CPUs and its memory policy.
 * @var GPUSEAT_BIND_CPU
 * Every thread of the process is bound to the rank's share of the CPUs.
 * @var GPUSEAT_BIND_CPU_AND_MEMORY
 * The CPUs are bound, and the calling thread also prefers the memory of their NUMA nodes.
 */

/** A gpuseat_gpu describes one GPU, or one partition of a card.
 * An unknown number is -1, and an unknown string is empty. Each string is null-terminated, and is
 * truncated if it does not fit.
 */
typedef struct {
  /** `ordinal` is the runtime's number for the GPU, which `cudaSetDevice` and its like take. */
  int ordinal;
  /** `index` is the number that nvidia-smi, rocm-smi or xpu-smi would print for the GPU here. */
  int index;
  /** `numa` is the NUMA node that is nearest to the GPU. */
  int numa;
  /** `pci` is the PCI address, such as "0000:c1:00.0". */
  char pci[32];
  /** `name` is the product name of the GPU. */
  char name[128];
  /** `uuid` is the UUID that the vendor gives the GPU or the partition. */
  char uuid[96];
  /** `serial` is the serial number of the board, which its dies and partitions share. */
  char serial[64];
} gpuseat_gpu;

/** Sets `*count` to the number of GPUs that this process can use, or to 0 after a failure.
 * Having no GPU is not a failure: the count is then 0, and gpuseat_last_message() states why.
 * @return The status is ::GPUSEAT_OK, or ::GPUSEAT_BROKEN if the runtime is broken.
 */
GPUSEAT_API gpuseat_status gpuseat_device_count(int* count);
/** Checks that the real runtime shows at least `wanted` GPUs, by querying it in a child process.
 * `runtime_version` is the program's `CUDART_VERSION` or `HIP_VERSION`, or 0 to skip the check of
 * the driver's version.
 * @return The status is ::GPUSEAT_NO_GPU if there are too few GPUs, ::GPUSEAT_BROKEN if the runtime
 *   does not start or the driver is too old, and ::GPUSEAT_BAD_ARGUMENT if `wanted` is negative or
 *   the version is malformed.
 */
GPUSEAT_API gpuseat_status gpuseat_require_gpus(int wanted, int runtime_version);
/** Checks that the runtime numbers the GPUs in the same order as nvidia-smi, rocm-smi or xpu-smi.
 * The check ignores masks such as `CUDA_VISIBLE_DEVICES`, and passes on a node with no GPU.
 * @return The status is ::GPUSEAT_FAILED if the orders differ (`order-mismatch`) or the runtime's
 *   order is unknown (`prediction-uncertain`), and ::GPUSEAT_BROKEN if the runtime is broken.
 */
GPUSEAT_API gpuseat_status gpuseat_check_order(void);
/** Fills `*gpu` with the GPU that the runtime numbers `ordinal`, or with zeros after a failure.
 * @return The status is ::GPUSEAT_NO_GPU if this process has no GPU with that ordinal.
 */
GPUSEAT_API gpuseat_status gpuseat_gpu_at(int ordinal, gpuseat_gpu* gpu);
/** Copies the compile target of the GPU that the runtime numbers `ordinal`, such as "sm_90" or
 * "gfx90a", to the `size` bytes at `text`. The text is empty if the target is unknown, and after a
 * failure. 32 bytes are enough.
 * @return The status is ::GPUSEAT_NO_GPU if this process has no GPU with that ordinal, and
 *   ::GPUSEAT_BAD_ARGUMENT if the text and its terminating null do not fit.
 */
GPUSEAT_API gpuseat_status gpuseat_architecture_at(int ordinal, char* text, int size);
/** Chooses this rank's GPU, and sets `*device` to the ordinal to pass to `cudaSetDevice` or its
 * like. `*device` is -1 after a failure, and if the rank has no usable GPU.
 *
 * `local_rank` is the rank's number on its node, from 0, and `local_size` is the number of ranks
 * there. Either can be ::GPUSEAT_FROM_LAUNCHER. `bind` is ::GPUSEAT_BIND_NONE, ::GPUSEAT_BIND_CPU
 * or ::GPUSEAT_BIND_CPU_AND_MEMORY. A binding that the kernel refuses is only a warning.
 * @return The status is ::GPUSEAT_NO_GPU if no GPU is usable or the GPUs do not suffice,
 *   ::GPUSEAT_BROKEN if the runtime is broken, and ::GPUSEAT_BAD_ARGUMENT if the local rank is
 *   unknown or an argument is out of range.
 */
GPUSEAT_API gpuseat_status gpuseat_take_seat(int local_rank, int local_size, int bind, int* device);
/** Writes a record of this rank's GPUs, CPUs and variables to a new file in `folder`, for
 * `gpuseat audit`. The call creates the folder if it is missing. If `folder` is "-", "/dev/stdout"
 * or "/dev/stderr", the call prints the record as one line on that stream.
 * @return The status is ::GPUSEAT_FAILED if the file cannot be written (`record-failed`), and
 *   ::GPUSEAT_BAD_ARGUMENT if the launcher's variables are incomplete or malformed.
 */
GPUSEAT_API gpuseat_status gpuseat_write_record(const char* folder);

/** A gpuseat_options is an opaque set of options, which gpuseat_options_new() creates.
 * Options are set by name, so that a new option does not break existing binaries.
 */
typedef struct gpuseat_options gpuseat_options;
/** A gpuseat_seats is an opaque list of seats, each of which holds the GPUs and CPUs of one rank.
 *
 * Functions read the list, so that a new field does not break existing binaries. A pointer that
 * they return is valid until gpuseat_seats_free(), and they leave gpuseat_last_message() unchanged.
 */
typedef struct gpuseat_seats gpuseat_seats;

/** Returns a new, empty set of options, or NULL if memory has run out.
 * Free the set with gpuseat_options_free().
 */
GPUSEAT_API gpuseat_options* gpuseat_options_new(void);
/** Sets the option `name` to `value`, which replaces any earlier value. Both strings are copied.
 *
 * The names, values and defaults are those of the command's flags (docs/settings.md), as in
 * ("gpus_per_rank", "2"), ("bind", "cpu") or ("on_gpu", "6"). Two options differ: "bind" is "none"
 * by default, and "serials" has no flag. ("serials", "yes") makes gpuseat_take_seat_with() read the
 * GPUs' serial numbers, which takes as long as nvidia-smi does. A call ignores the options that do
 * not apply to it.
 * @return The status is ::GPUSEAT_BAD_ARGUMENT if the name is unknown, the value is bad, or an
 *   argument is NULL. The set is then unchanged.
 */
GPUSEAT_API gpuseat_status gpuseat_options_set(gpuseat_options* options, const char* name,
                                               const char* value);
/** Frees a set of options. The call does nothing if `options` is NULL. */
GPUSEAT_API void gpuseat_options_free(gpuseat_options* options);

/** Counts the GPUs as gpuseat_device_count() does, under the options "vendor", "ask", "machine" and
 * "deadline".
 * @return The status is ::GPUSEAT_OK, or ::GPUSEAT_BROKEN if the runtime is broken.
 */
GPUSEAT_API gpuseat_status gpuseat_device_count_with(const gpuseat_options* options, int* count);
/** Sets `*gb_per_s` to the bandwidth of the direct links between the GPUs with the ordinals
 * `ordinal` and `peer`, in GB/s in each direction. The value is 0 if the two have no direct link,
 * and -1 if the bandwidth is unknown or the call fails.
 * @return The status is ::GPUSEAT_NO_GPU if this process has no GPU with one of the ordinals.
 */
GPUSEAT_API gpuseat_status gpuseat_link_between(int ordinal, int peer,
                                                const gpuseat_options* options, double* gb_per_s);
/** Sets `*seats` to the seats that `ranks` ranks would get on one node, or to NULL after a failure.
 * The call binds nothing. Free the seats with gpuseat_seats_free().
 * @return The status is ::GPUSEAT_NO_GPU if no GPU is usable or the GPUs do not suffice,
 *   ::GPUSEAT_BROKEN if the runtime is broken, and ::GPUSEAT_BAD_ARGUMENT if `ranks` is not from 1
 *   to 65536, an option does not fit the node, or the site's file has a fault.
 */
GPUSEAT_API gpuseat_status gpuseat_plan(int ranks, const gpuseat_options* options,
                                        gpuseat_seats** seats);
/** Sets `*seats` to a list whose seat 0 is this rank's seat, or to NULL after a failure.
 * By default the launcher numbers the rank, nothing is bound, and the GPUs may lack serial numbers
 * and names. Free the list with gpuseat_seats_free(), which does not undo a binding.
 * @return The statuses are those of gpuseat_take_seat(). The status is ::GPUSEAT_FAILED if the
 *   kernel refuses the CPUs of the option "cpus" (`bind-failed`).
 */
GPUSEAT_API gpuseat_status gpuseat_take_seat_with(const gpuseat_options* options,
                                                  gpuseat_seats** seats);

/** A gpuseat_group describes ranks that can communicate, such as those of an MPI communicator.
 * gpuseat_mpi.h fills one in for MPI. Each of the three functions is collective, and gets `context`
 * as its first argument.
 */
typedef struct {
  /** `rank` is the caller's number in the group, from 0. */
  int rank;
  /** `local_rank` is the caller's number among the group's ranks on its node, from 0. */
  int local_rank;
  /** `local_size` is the number of the group's ranks on the caller's node. */
  int local_size;
  /** `context` is the caller's own pointer. */
  void* context;
  /** `lowest` returns the lowest `value` that any rank of the group has passed. */
  int (*lowest)(void* context, int value);
  /** `broadcast` copies `count` bytes from the rank `root` to every rank of the group. */
  void (*broadcast)(void* context, char* bytes, int count, int root);
  /** `gather_on_node` copies `count` bytes from each of the group's ranks on this node to `all`, on
   * each of them, in the order of `local_rank`.
   */
  void (*gather_on_node)(void* context, const char* own, int count, char* all);
} gpuseat_group;
/** Takes a seat as gpuseat_take_seat_with() does, but the ranks of `group` compare their GPUs.
 * The call is collective, so every rank of the group must make it. A group that has only some of a
 * node's ranks leaves the other ranks their GPUs (docs/library.md).
 * @return If any rank fails, every rank returns the status of the lowest rank that failed. The
 *   statuses are those of gpuseat_take_seat_with().
 */
GPUSEAT_API gpuseat_status gpuseat_take_seat_in_group(const gpuseat_group* group,
                                                      const gpuseat_options* options,
                                                      gpuseat_seats** seats);
/** Waits in a queue for free GPUs, and sets `*seats` to a list whose seat 0 holds them, or to NULL
 * after a failure. The lease lasts until gpuseat_seats_free(), or until the process ends.
 *
 * The options "gpus", "model", "min-memory", "memory", "wait", "time", "note" and "bind" describe
 * the request. By default the call
 * waits for one whole GPU, with no time limit, and binds nothing. Unless `interrupted` is NULL, the
 * call runs `interrupted(context)` ten times a second, and stops waiting if the result is not 0.
 * @return The status is ::GPUSEAT_NO_GPU if no GPU is usable, the request can never be met
 *   (`too-few-gpus`), or "wait" runs out (`wait-over`). The status is ::GPUSEAT_BROKEN if the
 *   runtime is broken, and ::GPUSEAT_FAILED if `interrupted` ends the wait (`interrupted`).
 */
GPUSEAT_API gpuseat_status gpuseat_lease(const gpuseat_options* options, int (*interrupted)(void*),
                                         void* context, gpuseat_seats** seats);
/** Frees a list of seats, and ends its lease if it has one. The call does nothing for NULL. */
GPUSEAT_API void gpuseat_seats_free(gpuseat_seats* seats);

/** Returns the number of seats in the list, or 0 if `seats` is NULL. Seats count from 0. */
GPUSEAT_API int gpuseat_seats_count(const gpuseat_seats* seats);
/** Returns the local rank of the seat with the index `seat`, or -1 if there is no such seat. */
GPUSEAT_API int gpuseat_seat_local_rank(const gpuseat_seats* seats, int seat);
/** Returns the ordinal that a seat's rank passes to `cudaSetDevice` or its like, or -1 if there is
 * no such seat or the seat has no usable GPU. In a plan, the ordinal is valid in a process that
 * starts with the variables of gpuseat_seat_variable().
 */
GPUSEAT_API int gpuseat_seat_device(const gpuseat_seats* seats, int seat);
/** Returns a seat's CPUs as a list such as "0-7,64-71", or NULL if there is no such seat. */
GPUSEAT_API const char* gpuseat_seat_cpus(const gpuseat_seats* seats, int seat);
/** Returns a seat's GPU with the index `number`, from 0, or NULL if there is no such seat or GPU.
 */
GPUSEAT_API const gpuseat_gpu* gpuseat_seat_gpu(const gpuseat_seats* seats, int seat, int number);
/** Returns the compile target of a seat's GPU with the index `number`, such as "sm_90", or NULL if
 * there is no such seat or GPU. The text is empty if the target is unknown, as an NVIDIA GPU's is
 * in a taken seat without the option "serials".
 */
GPUSEAT_API const char* gpuseat_seat_architecture(const gpuseat_seats* seats, int seat, int number);
/** Returns how many of the node's ranks, the seat's own included, have the seat's GPU. The result
 * is -1 if there is no such seat, the seat has no GPU, or the other ranks' GPUs are unknown.
 */
GPUSEAT_API int gpuseat_seat_ranks_on_gpu(const gpuseat_seats* seats, int seat);
/** Returns the variable with the index `number`, from 0, among those that `gpuseat run` would
 * export for a seat of a plan. The text is "NAME=value", or only "NAME" for a variable to unset.
 * The result is NULL if there is no such seat or variable. A taken or leased seat has no variables.
 */
GPUSEAT_API const char* gpuseat_seat_variable(const gpuseat_seats* seats, int seat, int number);
/** Returns one field of the finding with the index `number`, from 0, among the warnings and notes
 * of the call that made `seats`. `field` is "code", "severity", "message", "fix" or "evidence".
 * The result is NULL if there is no such finding or field.
 */
GPUSEAT_API const char* gpuseat_seats_finding(const gpuseat_seats* seats, int number,
                                              const char* field);

/** Returns the stable code of this thread's last failure, such as "no-driver" (docs/findings.md).
 *
 * The text is never NULL, and is valid until the thread's next call that returns a status. After a
 * call that succeeded, the text is the code of its first warning, or is empty. Only the calls that
 * count or look up GPUs, and those that plan, take or lease seats, report warnings.
 */
GPUSEAT_API const char* gpuseat_last_code(void);
/** Returns the message of the failure or warning that gpuseat_last_code() names, or an empty
 * string. The text is valid until the thread's next call that returns a status.
 */
GPUSEAT_API const char* gpuseat_last_message(void);
/** Returns the fix for the failure or warning that gpuseat_last_code() names, or an empty string.
 * The text is valid until the thread's next call that returns a status.
 */
GPUSEAT_API const char* gpuseat_last_fix(void);
/* NOLINTEND(modernize-*) */

#ifdef __cplusplus
}
#endif
