"""These functions build the command lines that start jobs under real MPI launchers and Slurm."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .program import SANITIZE, SOURCE, Result, execute, need

TESTBED = SOURCE / "tests/testbed"
LOOPBACK = ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl_tcp_if_include", "lo"]
# QUICK restricts Open MPI to TCP, because Debian's UCX and PSM transports take seconds to find that
# there is no fabric.
QUICK = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp"]
# Turn off LeakSanitizer under MPI. Open MPI and MPICH both leak from modules that they unload
# before exit, so no suppression can name the leaks.
IGNORING_LEAKS = ["env", "LSAN_OPTIONS=detect_leaks=0"] if SANITIZE else []
SERVER = """
import json, os, subprocess, sys
endless, _ = os.pipe()  # program.input_for() explains why MPICH needs this input.
for line in sys.stdin:
    done = subprocess.run(json.loads(line), shell=True, capture_output=True, text=True,
                          stdin=endless if "mpiexec.mpich" in line else subprocess.DEVNULL,
                          timeout=60)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""


@contextlib.contextmanager
def shell_under(script, env):
    """Starts a cluster with `script`, and yields a function that runs a shell command in it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([script, sys.executable, "-c", SERVER], env=env, **pipes) as server:

        def run(line):
            print(json.dumps(line), file=server.stdin, flush=True)
            return Result(*json.loads(server.stdout.readline()))

        yield run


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
