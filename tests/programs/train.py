"""This program is the `./app` and the `train.py` of the manual's examples.

Like many real programs, it always uses device 0. It prints which GPU that is, and its own CPUs.
"""

import ctypes
import os
import runpy
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
cpu_list = runpy.run_path(TESTS / "support/tree.py")["cpu_list"]

cuda, pci = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(32)
if cuda.cuInit(0) != 0:
    sys.exit("RuntimeError: No CUDA GPUs are available")
cuda.cuDeviceGetPCIBusId(pci, len(pci), 0)
cards = sorted(os.listdir(Path(os.environ["GPUSEAT_SYSROOT"], "proc/driver/nvidia/gpus")))
gpu = cards.index(pci.value.decode().lower())

ranks = [
    os.environ.get(name) for name in ("OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "FLUX_TASK_RANK")
]
who = next((f"rank {rank}" for rank in ranks if rank), "this process")
# A single write keeps the lines of different ranks apart.
os.write(1, f"{who} uses GPU {gpu} and CPUs {cpu_list(os.sched_getaffinity(0))}\n".encode())

# Under observation, hold a context until gpuseat has seen it.
if "CUDA_LOG_FILE" in os.environ:
    sys.argv[1:] = ["use=0"]
    runpy.run_path(TESTS / "programs/gpu_user.py")
