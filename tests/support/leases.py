"""This module starts and tracks jobs that run `gpuseat lease` on a simulated node."""

import contextlib
import os
import shutil
import signal
import subprocess
import time

from .program import BASE_ENV, GPUSEAT

OTHER_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def eventually(test, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := test()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)
    return result


class Jobs:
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

    def open_to_all(self):
        """Copies gpuseat and relaxes file modes, so that another user can use this node."""
        self.program = shutil.copy(GPUSEAT, self.node.root / "gpuseat")
        self.env = BASE_ENV | {"GPUSEAT_SYSROOT": str(self.node.root), "GPUSEAT_BIND": "none"}
        for file in (self.node.root / "dev").iterdir():
            file.chmod(0o666)
        self.node.root.chmod(0o755)

    def start(self, *words, under=(), env=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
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
        return job

    def is_free(self, *flags, wait=0, **options):
        return self.start("--wait", wait, *flags, "true", **options).wait() == 0

    def who(self):
        return self.node("who", "--json").json


def gpus_of(job):
    line = job.stdout.readline().strip()
    assert line, job.stderr.read()
    return line
