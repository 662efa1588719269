"""This test leases GPUs to many jobs of two users, while it kills or stops some of the jobs."""

import itertools
import os
import random
import signal
import subprocess
import tempfile
import time

import pytest
from support.leases import OTHER_USER, Jobs
from support.node import Node
from support.program import need

JOBS = int(os.environ.get("GPUSEAT_TEST_JOBS", "2000"))
AT_ONCE = 24
# Each job runs WORK, which calls flock on its GPUs' device files. A lock that is already held
# proves that a GPU was leased twice. Only the job's process holds the locks, so they end when its
# lease does.
WORK = """
use Fcntl ':flock';
for (split ',', $ENV{CUDA_VISIBLE_DEVICES}) {
  open $held[$_], '<', "$ENV{GPUSEAT_SYSROOT}/dev/nvidia$_" or die;
  flock $held[$_], LOCK_EX | LOCK_NB or exit 99;
}
select undef, undef, undef, $ARGV[0];
"""


@pytest.mark.crowd
def test_no_gpu_is_booked_twice_and_no_job_starves():
    need(os.geteuid() == 0, "root, to be a second user")
    rng = random.Random(int(os.environ.get("GPUSEAT_TEST_SEED", "15")))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder, Jobs(Node(folder).add_nvidias(8)) as jobs:
        jobs.open_to_all()
        running, stopped, statuses, overtaken = {}, {}, [], 0
        numbers = itertools.count()
        while len(statuses) < JOBS:
            if len(running) < AT_ONCE and len(jobs.started) < JOBS:
                size = rng.choice([1] * 12 + [2, 2, 2, 3, 4, 8])
                work = ["--gpus", size, "perl", "-e", WORK, rng.random() / 50]
                user = rng.choice([[], OTHER_USER])
                running[jobs.start(*work, under=user, **quiet)] = next(numbers)
                victim, luck = rng.choice(list(running)), rng.random()
                if luck < 0.1:
                    os.killpg(victim.pid, signal.SIGKILL if luck < 0.05 else signal.SIGSTOP)
                    stopped[victim] = time.monotonic() + rng.random() / 4
            else:
                time.sleep(0.002)
            for job in [job for job, until in stopped.items() if time.monotonic() > until]:
                del stopped[job]
                if job.poll() is None:
                    os.killpg(job.pid, signal.SIGCONT)
            for job in [job for job in running if job.poll() is not None]:
                statuses.append(job.returncode)
                overtaken = max(overtaken, len(statuses) - running.pop(job))
        assert set(statuses) == {0, -signal.SIGKILL}
        assert overtaken < 10 * AT_ONCE
        assert jobs.is_free("--gpus", 8)
        assert jobs.who()["waiting"] == []
