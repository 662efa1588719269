"""This example sums the numbers from 1 to N with cuda.core, split over all the GPUs of an MPI job.

Run it with any number of ranks: mpiexec -n 2 python -m mpi4py split_work.py
"""

# mypy: disable-error-code="import-not-found, import-untyped"
import sys
from ctypes import c_uint64, sizeof

import gpuseat
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)
from mpi4py import MPI

N = 100_000_000
BLOCKS, THREADS = 256, 256
ThreadSums = c_uint64 * (BLOCKS * THREADS)
KERNEL = """
typedef unsigned long long Number;
extern "C" __global__ void add_up(Number first, Number end, Number* sums) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  Number sum = 0;
  for (Number i = first + thread; i < end; i += gridDim.x * blockDim.x) sum += i;
  sums[thread] = sum;
}
"""

comm = MPI.COMM_WORLD
try:
    seat = gpuseat.take_seat(comm)
except gpuseat.Error as error:
    # take_seat() raises the same error on every rank, so only rank 0 prints it.
    sys.exit(str(error) if comm.rank == 0 else 0)

# Each GPU of each rank's seat sums one part. A lone rank's seat has all the GPUs of its node.
gpus_by_rank = comm.allgather(len(seat.gpus))
parts = sum(gpus_by_rank)
running = []
for part, gpu in enumerate(seat.gpus, start=sum(gpus_by_rank[: comm.rank])):
    device = Device(gpu.ordinal)
    device.set_current()
    stream = device.create_stream()
    program = Program(KERNEL, "c++", ProgramOptions(arch=gpu.architecture))
    kernel = program.compile("cubin").get_kernel("add_up")
    sums = LegacyPinnedMemoryResource().allocate(sizeof(ThreadSums))
    first, end = (c_uint64(1 + N * each // parts) for each in (part, part + 1))
    launch(stream, LaunchConfig(grid=BLOCKS, block=THREADS), kernel, first, end, sums)
    running.append((stream, kernel, sums))

own_total = 0
for stream, _, sums in running:
    stream.sync()
    own_total += sum(ThreadSums.from_address(int(sums.handle)))
total = comm.allreduce(own_total)
if total != N * (N + 1) // 2:
    sys.exit("The sum is wrong.")

serials = ", ".join(gpu.serial or "unknown" for gpu in seat.gpus)
line = f"rank {comm.rank} used {len(seat.gpus)} of {gpuseat.device_count()} GPU(s): {serials}"
lines = comm.allgather(line)
if comm.rank == 0:
    print(*lines, f"ok: {total} in {parts} part(s)", sep="\n")
