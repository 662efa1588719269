"""These tests run `gpuseat run --mps` with NVIDIA's real MPS daemon."""

import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest
from support.leases import eventually
from support.mps import finish, sharing_ranks
from support.program import GPUSEAT, execute, need


@pytest.fixture
def env():
    need(shutil.which("nvidia-cuda-mps-control"), "MPS")
    with tempfile.TemporaryDirectory() as folder:
        yield {"TMPDIR": folder}
        eventually(lambda: execute("pgrep", "nvidia-cuda-mps|gpuseat-mps").out == "")
        assert list(Path(folder).iterdir()) == []


def test_a_normal_end_and_scenario_52(small_kernels, env):
    with sharing_ranks(small_kernels, 1000, "--mps", env=env) as ranks:
        live = execute(GPUSEAT, "audit", "--live", "--json")
        assert finish(ranks)[1] == 4
    assert ("shared-gpu" in live.faults, len(live.json["ranks"])) == (False, 4)


def test_every_rank_is_killed_at_work(small_kernels, env):
    with sharing_ranks(small_kernels, 10**6, "--mps", env=env) as ranks:
        for rank in ranks:
            rank.stdin.close()
        time.sleep(0.5)
        for rank in ranks:
            rank.kill()
    assert execute(small_kernels, 10).status == 0


def test_rank_0_ends_first(small_kernels, env):
    with sharing_ranks(small_kernels, 1000, "--mps", env=env) as ranks:
        assert finish(ranks[:1])[1] == 1
        time.sleep(1)
        assert finish(ranks[1:])[1] == 3


def test_a_schedulers_warning_signal_does_not_end_the_service(small_kernels, env):
    with sharing_ranks(small_kernels, 1000, "--mps", env=env) as ranks:
        service = execute("pgrep", "nvidia-cuda-mps|gpuseat-mps").out.split()
        assert len(service) == 3
        for pid in service:
            os.kill(int(pid), signal.SIGUSR1)
            os.kill(int(pid), signal.SIGUSR2)
        time.sleep(0.5)
        assert execute("pgrep", "nvidia-cuda-mps|gpuseat-mps").out.split() == service
        assert finish(ranks)[1] == 4


def test_a_running_service_is_used_and_left_alone(small_kernels, env):
    with tempfile.TemporaryDirectory() as folder:
        site = {"CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        assert execute("nvidia-cuda-mps-control", "-d", env=site).status == 0
        with sharing_ranks(small_kernels, 1000, "--mps", env=env | site) as ranks:
            own = list(Path(env["TMPDIR"]).iterdir())
            through_mps = finish(ranks)[1]
        ended = execute("nvidia-cuda-mps-control", env=site, input=b"quit\n", stdin=None)
    assert (own, through_mps, ended.status) == ([], 4, 0)
