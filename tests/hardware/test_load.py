"""These tests run `gpuseat check` on a real GPU."""

import json
import subprocess
import time

from support.program import BASE_ENV, GPUSEAT, column, execute

FIRST = BASE_ENV | {"CUDA_VISIBLE_DEVICES": "0"}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": FIRST}


def test_a_healthy_card_is_clean_and_its_work_is_verified(cards):
    said = execute(GPUSEAT, "check", "--json")
    assert (said.status, said.codes) == (0, [])
    assert column(said.json["results"], "verified") == [True] * 5 * len(cards)
    assert said.json["health"][0]["firmware"]
    assert 0.7 < said.json["results"][0]["gflops"] / said.json["results"][0]["peak_gflops"] < 1.02


def test_a_busy_gpu_is_left_alone(small_kernels):
    with subprocess.Popen([small_kernels, "1"], **PIPES) as other:
        other.stdout.readline()
        said = execute(GPUSEAT, "check", "--json", env=FIRST)
    assert (said.status, said.codes, said.json["results"]) == (0, ["gpu-busy"], [])


def test_a_process_that_comes_during_the_check_shows(small_kernels):
    with subprocess.Popen([GPUSEAT, "check", "--json", "--seconds", "4"], **PIPES) as check:
        time.sleep(1.5)
        assert execute(small_kernels, 40000, env=FIRST).status == 0
        said = json.loads(check.communicate()[0])
    assert column(said["findings"], "code") in (["gpu-busy"], ["slow-gpu"])
