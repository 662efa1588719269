"""These tests check what `gpuseat who` shows, and how often commands start NVML."""

import os
import re
import signal
import sys

import pytest
from support.leases import Jobs, end_uses, eventually, gpus_of, keepers, use
from support.program import column
from support.terminal import on_terminal


def row_of(text, start):
    return " ".join(next(line for line in text.splitlines() if line.startswith(start)).split())


def test_who_shows_the_model_the_load_and_the_command(one):
    one.node.gpus[0]["busy"] = 97
    code = "print(0, flush=True); import time; time.sleep(600)"
    job = one.start(sys.executable, "-c", code, "--api-key", "hunter2", "--lr", "3e-4")
    gpus_of(job)
    use(one.node, job.pid, 60)
    text = one.node("who").out
    assert row_of(text, "0") == "0 H100 97% [########..] 20.0 leased"
    (user,) = one.who()["gpus"][0]["users"]
    assert user["command"].startswith("python")
    assert user["command"].endswith("--api-key *** --lr 3e-4")
    assert user["command"] in text


def test_who_says_how_long_a_leased_gpu_has_been_idle(node):
    idle, busy = node.add_nvidia(), node.add_nvidia(busy=40)
    with Jobs(node) as jobs:
        job, _ = jobs.hold("--gpus", 2)
        use(node, job.pid, 1, gpu=0)
        use(node, job.pid, 1, gpu=1)
        first, second = eventually(lambda: (gpus := jobs.who()["gpus"])[0]["idle_since"] and gpus)
        assert first["idle_since"] == pytest.approx(first["users"][0]["since"], abs=2000)
        assert second["idle_since"] is None
        assert "leased, idle " in row_of(node("who").out, "0")

        idle["busy"], busy["busy"] = 40, 0
        first, second = eventually(lambda: (gpus := jobs.who()["gpus"])[1]["idle_since"] and gpus)
        assert first["idle_since"] is None
        assert second["idle_since"] > second["users"][0]["since"] + 3000


def test_a_lease_does_not_depend_on_the_process_that_measures_idleness(one):
    job, _ = one.hold()
    (watcher,) = eventually(lambda: keepers(one.node, "gpuseat-idle"))
    os.kill(watcher, signal.SIGSTOP)
    assert not one.is_free()
    job.kill()
    assert one.is_free(wait=10)
    eventually(lambda: not keepers(one.node, "gpuseat-idle"))


def test_scenario_114_gpus_that_are_kept_for_a_larger_job(node):
    with Jobs(node.add_nvidias(3)) as jobs:
        jobs.hold(env={"CUDA_VISIBLE_DEVICES": "0"})
        large = jobs.queue("--gpus", 3)
        small = jobs.queue()
        assert re.search(rf"GPUs 1,2 are kept for \w+ \(sh, pid {large.pid}\)", small.said)
        assert "waits for 3 GPUs" in small.said
        assert column(jobs.who()["gpus"], "state") == ["leased", "kept", "kept"]
        text = node("who").out
        assert row_of(text, "1").endswith("kept for job 1")
        assert text.endswith("0 of 3 GPUs free, 2 kept for the queue; 2 jobs waiting.\n")


def test_scenario_114_a_holder_runs_on_a_card_that_it_did_not_lease(node):
    with Jobs(node.add_nvidias(2)) as jobs:
        job = jobs.start("sh", "-c", "sleep 600 & echo $!; wait", env={"CUDA_VISIBLE_DEVICES": "1"})
        use(node, int(job.stdout.readline()), 4, gpu=0)
        first, second = jobs.who()["gpus"]
        assert column(first["users"], "leased_elsewhere") == [[second["id"]]]
        assert "only GPU 1" in node("who").out
        end_uses(node)


def test_scenario_114_a_file_on_the_path_that_is_not_executable_is_skipped(one, tmp_path):
    (tmp_path / "echo").write_text("text")
    (tmp_path / "only").write_text("text")
    env = {"PATH": f"{tmp_path}:/usr/bin"}
    assert one.start("echo", "ran", env=env).communicate()[0] == "ran\n"
    one.hold()
    assert not one.is_free("echo", env=env)
    assert [one.start(name, env=env).wait(timeout=20) for name in ["only", tmp_path]] == [126, 126]


def test_a_note_stands_alone_on_its_line(node):
    node.add_nvidias(2)
    with Jobs(node) as jobs:
        busy, _ = jobs.hold()
        use(node, busy.pid, 19)
        jobs.hold("--note", "smoke test")
        lines = node("who").out.splitlines()
    assert [line.strip() for line in lines if "# smoke" in line] == ["# smoke test"]


@pytest.mark.parametrize("columns", [80, 60])
def test_who_fits_the_terminal(node, columns):
    node.add_nvidias(3, name="NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", busy=100)
    with Jobs(node) as jobs:
        job, _ = jobs.hold("--memory", "20G", "--time", "30h", "--note", "a long note " * 9)
        use(node, job.pid, 19)
        use(node, job.pid, 19, gpu=1)
        jobs.queue("--gpus", 3, "--note", "论文" * 30)
        text = on_terminal("who", env=jobs.env | {"NO_COLOR": "1"}, columns=columns)
    assert max(map(len, text.splitlines())) <= max(columns, len(text.splitlines()[-1]))
    assert "RTX PRO" in text
    assert all(len(line.encode("gbk")) <= columns for line in text.splitlines() if "论" in line)
    assert columns < 80 or text.count("\n\n") == 3


@pytest.mark.parametrize(
    "command",
    [
        "who",
        "lease --bind none true",
        "doctor",
        "topo",
        "list",
        "audit --live",
        "run --bind none --record - true",
    ],
)
def test_a_command_starts_nvml_once(eight, command):
    eight(*command.split())
    assert [name for name, _ in eight.started()].count("nvml") == 1


def test_a_waiter_that_polls_the_driver_keeps_it_started(one):
    use(one.node, os.getpid(), 5)
    assert not one.is_free(wait=1.5)
    assert [name for name, _ in one.node.started()].count("nvml") == 2
