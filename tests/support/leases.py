"""This module starts and tracks jobs that run `gpuseat lease` on a simulated node."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from .program import BASE_ENV, GPUSEAT, STANDINS, input_for

MIB, GIB = 1 << 20, 1 << 30


def as_user(number):
    return ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups"]


OTHER_USER = as_user(65534)


def eventually(test, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := test()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)
    return result


class Jobs:
    reads_fix = True

    def __init__(self, node, program=GPUSEAT):
        self.node, self.program, self.started = node, program, []
        self.env = BASE_ENV | node.env | node.pretend_cpus()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for job in self.started:
            if job.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(job.pid, signal.SIGKILL)
            job.communicate()

    def open_to_all(self, with_driver=False):
        """Copies gpuseat and relaxes file modes, so that another user can use this node."""
        self.program = shutil.copy(GPUSEAT, self.node.root / "gpuseat")
        self.env = BASE_ENV | {"GPUSEAT_SYSROOT": str(self.node.root), "GPUSEAT_BIND": "none"}
        if with_driver:
            shutil.copy(STANDINS / "libnvidia-ml.so.1", self.node.root)
            self.env["LD_LIBRARY_PATH"] = str(self.node.root)
        for file in (self.node.root / "dev").iterdir():
            file.chmod(0o666)
        self.node.root.chmod(0o755)

    def start(self, *words, under=(), env=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": input_for(words)}
        job = subprocess.Popen(
            [*under, self.program, "lease", *map(str, words)],
            env=self.env | (env or {}),
            text=True,
            start_new_session=True,
            **pipes | options,
        )
        self.started.append(job)
        return job

    def hold(self, *flags, **options):
        """Starts a job and waits for its lease. Returns the job and its GPUs' numbers."""
        job = self.ask(*flags, **options)
        return job, gpus_of(job)

    def ask(self, *flags, **options):
        report = "echo $CUDA_VISIBLE_DEVICES$ROCR_VISIBLE_DEVICES$ZE_AFFINITY_MASK; exec sleep 600"
        return self.start(*flags, "sh", "-c", report, **options)

    def queue(self, *flags, **options):
        """Starts a job, and returns it once it has printed that it is waiting for GPUs."""
        job = self.ask(*flags, **options)
        job.said = job.stderr.readline()
        assert "[waiting]" in job.said, job.said
        job.fix = job.stderr.readline() if self.reads_fix else ""
        return job

    def is_free(self, *flags, wait=0, **options):
        return self.start("--wait", wait, *flags, "true", **options).wait() == 0

    def who(self):
        return self.node("who", "--json").json


def gpus_of(job):
    line = job.stdout.readline().strip()
    assert line, job.stderr.read()
    return line


def use(node, pid, gib, gpu=0, lists=("context",)):
    """Makes the mock NVML list a process in `lists`: "context", "graphics" or "mps-client"."""
    for kind in lists:
        node.records.append(
            {"kind": kind, "uuid": node.gpus[gpu]["uuid"], "pid": pid, "memory": int(gib * GIB)}
        )
    assert node.env


def end_uses(node):
    node.records[1:] = []
    assert node.env


def keepers(node, name="gpuseat-lease"):
    """Returns the ids of the background processes called `name` that serve `node`."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            mine = f"={node.root}\0".encode() in (folder / "environ").read_bytes()
            if mine and (folder / "comm").read_text() == f"{name}\n":
                found.append(int(folder.name))
    return found


def socket_of(keeper, part):
    """Returns the address of the socket of process `keeper` whose name holds `part`."""
    inodes = set()
    for descriptor in Path(f"/proc/{keeper}/fd").iterdir():
        with contextlib.suppress(OSError):
            inodes.add(os.readlink(descriptor)[8:-1])
    rows = map(str.split, Path("/proc/net/unix").read_text().splitlines())
    return next("\0" + row[7][1:] for row in rows if row[6] in inodes and part in row[-1])
