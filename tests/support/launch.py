"""These functions build the command lines that start jobs under real MPI launchers and Slurm."""

import functools
import os
import shutil
from pathlib import Path

from .program import SANITIZE, SOURCE, execute, need

TESTBED = SOURCE / "tests/testbed"
LOOPBACK = ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl_tcp_if_include", "lo"]
# QUICK restricts Open MPI to TCP, because Debian's UCX and PSM transports take seconds to find that
# there is no fabric.
QUICK = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp"]
# Turn off LeakSanitizer under MPI. Open MPI and MPICH both leak from modules that they unload
# before exit, so no suppression can name the leaks.
IGNORING_LEAKS = ["env", "LSAN_OPTIONS=detect_leaks=0"] if SANITIZE else []


@functools.cache
def has_namespaces():
    return (
        os.geteuid() == 0
        and execute("unshare", "--net", "--mount", "--pid", "--fork", "true").status == 0
    )


def program(name):
    return need(shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin"), name)


def mpiexec(mpi, *flags, crowded=False):
    own = [] if mpi == "mpich" else ["--allow-run-as-root", *LOOPBACK, *QUICK]
    crowd = ["--oversubscribe"] * (crowded and mpi == "openmpi")
    return [*IGNORING_LEAKS, program(f"mpiexec.{mpi}"), *own, *crowd, *flags]


def on_two_hosts(mpi, first, second):
    """Returns a command that starts `first` ranks on the host "left" and `second` on "right"."""
    hosts, ssh = f"left:{first},right:{second}", TESTBED / "fake-ssh"
    if mpi == "mpich":
        flags = ["-launcher", "ssh", "-launcher-exec", ssh, "-hosts", hosts]
    else:
        flags = [
            "--mca",
            "plm_rsh_agent",
            ssh,
            "--mca",
            "if_base_retain_loopback",
            "1",
            "--host",
            hosts,
            "--bind-to",
            "none",
        ]
    return [*with_slurm(), *mpiexec(mpi, *flags, "-n", first + second)]


def with_slurm():
    """Returns a command prefix that starts Slurm with node1 and node2, each with four GPUs."""
    need(has_namespaces(), "root and namespaces")
    for name in ["slurmctld", "slurmd", "munged", "ip"]:
        program(name)
    return [TESTBED / "with-slurm.sh"]


def with_fake_amd():
    need(has_namespaces(), "root and namespaces")
    return [TESTBED / "with-fake-amd.sh"]


def two_cores():
    """Returns two CPU numbers that belong to different physical cores of this machine."""
    cores = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        cores.setdefault(
            Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text(), cpu
        )
    need(len(cores) >= 2, "two cores")
    return list(cores.values())[:2]
