"""These tests run gpuseat's record, audit and bench commands on real GPUs."""

import json
import shutil
import subprocess
import sys

from support.program import (
    BASE_ENV,
    BUILD,
    DATA,
    GPUSEAT,
    column,
    execute,
    gpuseat,
    key_paths,
    need,
)
from support.records import read_records

PLAIN_RANK = """
import os, time, torch
held = torch.ones(8, device="cuda:0")
os.write(1, f"{os.environ['RANK']} {os.getpid()}\\n".encode())
time.sleep(300)
"""


def said(*words, under=()):
    done = execute(*under, GPUSEAT, *words, "--json")
    assert done.status == 0, done.out + done.err
    return done.json


def test_the_recorded_serial_is_nvidia_smis(cards, tmp_path):
    gpuseat("run", "--record", tmp_path, "true")
    assert column(read_records(tmp_path)[0]["gpus"], "serial") == column(cards, "serial")


def test_audit_live_finds_two_plain_pytorch_ranks_on_one_gpu(cards):
    command = [
        need(shutil.which("torchrun"), "PyTorch"),
        "--nproc-per-node",
        "2",
        "--no-python",
        sys.executable,
        "-c",
        PLAIN_RANK,
    ]
    with subprocess.Popen(command, env=BASE_ENV, stdout=subprocess.PIPE, text=True) as job:
        ranks = sorted(tuple(map(int, job.stdout.readline().split())) for _ in range(2))
        audited = execute(GPUSEAT, "audit", "--live", "--json")
        print(gpuseat("audit", "--live").out)
        job.terminate()
    assert [(rank["rank"], rank["pid"]) for rank in audited.json["ranks"]] == ranks
    assert "ranks 0-1 share" in audited.finding("shared-gpu")["message"]
    assert cards[0]["serial"] in audited.finding("shared-gpu")["message"]


def test_copies_verify_at_every_size(cards):
    results = said("bench", "copy", "--sweep")["results"]
    assert column(results, "verified") == [True] * 60 * len(cards)


def test_too_large_a_copy_is_a_clear_error():
    done = execute(GPUSEAT, "bench", "copy", "--size", "1024G", "--json")
    assert (done.status, set(done.codes)) == (1, {"out-of-memory"})


def test_one_rank_allreduce_has_every_key_of_nccl_tests(cards, tmp_path):
    need((BUILD / "bin/gpuseat-allreduce").exists(), "MPI")
    results = said(
        "bench",
        "allreduce",
        "-b",
        "1M",
        "-e",
        "32M",
        "-f",
        32,
        "-d",
        "all",
        "-o",
        "all",
        "-J",
        tmp_path / "out.json",
        under=["mpiexec", "-n", 1],
    )["results"]
    assert column(results, "verified") == [True] * 100
    written = json.loads((tmp_path / "out.json").read_text())
    assert key_paths(json.loads((DATA / "nccl-tests.json").read_text())) <= key_paths(written)
    assert written["config"]["devices"][0]["serial"] == cards[0]["serial"]


def test_more_ranks_than_gpus_are_refused(cards):
    need((BUILD / "bin/gpuseat-allreduce").exists(), "MPI")
    assert execute(
        "mpiexec", "-n", len(cards) + 1, GPUSEAT, "bench", "allreduce", "--json"
    ).codes == ["shared-gpu"]


def test_peers(cards):
    need(len(cards) > 1, "two GPUs")
    results = said("bench", "peer")["results"]
    assert len(results) == len(cards) * (len(cards) - 1)
    assert False not in column(results, "verified")


def test_allreduce_over_every_gpu(cards):
    need(len(cards) > 1, "two GPUs")
    results = said(
        "bench", "allreduce", "-d", "all", "-o", "all", under=["mpiexec", "-n", len(cards)]
    )["results"]
    assert column(results, "verified") == [True] * 50
