"""These tests run `gpuseat audit --live` on real launchers' ranks that do not use gpuseat."""

import contextlib
import os
import signal
import subprocess

from support.launch import mpiexec
from support.node import KFD_NODES
from support.program import BASE_ENV, GPUSEAT, column

# WAITING is a rank that prints its number, its process ID and its visible GPUs, and then sleeps.
WAITING = [
    "sh",
    "-c",
    "echo $OMPI_COMM_WORLD_RANK$PMI_RANK $$ ${CUDA_VISIBLE_DEVICES:-0}; exec sleep 600",
]


@contextlib.contextmanager
def running(node, mpi, ranks, *wrapper, env=None):
    command = [str(word) for word in [*mpiexec(mpi, "-n", ranks, crowded=True), *wrapper, *WAITING]]
    with subprocess.Popen(
        command,
        env=BASE_ENV | node.env | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    ) as job:
        lines = sorted(job.stdout.readline().split() for _ in range(ranks))
        try:
            yield [(int(pid), int(mask[0])) for _, pid, mask in lines]
        finally:
            for _, pid, _ in lines:
                # Once one rank dies, the launcher may already have killed the others.
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)


def hold(node, pid, gpu, memory=1 << 30):
    node.records.append(
        {"kind": "context", "uuid": node.gpus[gpu]["uuid"], "pid": pid, "memory": memory}
    )


def live(node):
    return node("audit", "--live", "--json")


def test_scenario_12_every_rank_takes_device_0(four, mpi):
    with running(four, mpi, 4) as ranks:
        for pid, gpu in ranks:
            hold(four, pid, gpu)
        audited = live(four)
    assert [(rank["rank"], rank["pid"]) for rank in audited.json["ranks"]] == list(
        enumerate(pid for pid, _ in ranks)
    )
    assert (audited.status, audited.faults[:2]) == (1, ["shared-gpu", "idle-gpu"])
    assert "ranks 0-3 share" in audited.finding("shared-gpu")["message"]


def test_scenario_12_under_run_each_has_its_own(four, mpi):
    with running(four, mpi, 4, GPUSEAT, "run") as ranks:
        for pid, gpu in ranks:
            hold(four, pid, gpu)
        audited = live(four)
    assert [column(rank["gpus"], "pci") for rank in audited.json["ranks"]] == [
        four.pci(gpu) for gpu in range(4)
    ]
    assert set(audited.codes) <= {"shared-cores"}


def test_a_context_on_anothers_gpu(here):
    here.add_nvidias(2)
    with running(here, "mpich", 2) as ((first, _), (second, _)):
        for pid, gpu in [(first, 0), (second, 0), (second, 1)]:
            hold(here, pid, gpu)
        audited = live(here)
    assert audited.faults == ["stray-context"]
    assert (
        f"rank 1 also holds a context on another rank's GPU: GPU {here.pci(0)[0]}"
        in audited.finding("stray-context")["message"]
    )


def test_idleness_is_judged_within_each_jobs_grant(four):
    with (
        running(four, "mpich", 1, env={"CUDA_VISIBLE_DEVICES": "0"}) as ((tidy, _),),
        running(four, "mpich", 2, env={"CUDA_VISIBLE_DEVICES": "1,2"}) as crowd,
    ):
        for pid, gpu in [(tidy, 0), *crowd]:
            hold(four, pid, gpu)
        audited = live(four)
    assert audited.faults == ["shared-gpu", "idle-gpu"]
    assert audited.finding("idle-gpu")["message"].endswith(
        f"1 of the job's 2 GPUs: {four.pci(2)[0]}."
    )


def test_kfds_process_list(here):
    here.add_amd(0xC1)
    here.add_amd(0x45)
    with running(here, "mpich", 2) as ranks:
        for pid, _ in ranks:
            here.write(f"{KFD_NODES}/../../proc/{pid}", vram_1128=0, vram_1129=4096)
        audited = live(here)
    assert [column(rank["gpus"], "pci") for rank in audited.json["ranks"]] == [["0000:45:00.0"]] * 2
    assert audited.faults == ["shared-gpu", "idle-gpu"]


def test_what_could_not_be_seen_is_said(four):
    hold(four, 4_194_305, 0)
    assert "process 4194305" in live(four).finding("not-seen")["evidence"]
    four.settings["nvml"] = 9
    assert f"the processes on GPU {four.pci(3)[0]}" in live(four).finding("not-seen")["evidence"]


def test_an_idle_node(four):
    done = four("audit", "--live")
    assert (done.status, done.out) == (0, "No process was found on a GPU.\n")


def test_a_rank_on_no_gpu_and_a_gpu_in_two_jobs(here):
    here.add_nvidias(1)
    with running(here, "mpich", 2) as ((first, _), _second):
        hold(here, first, 0)
        hold(here, os.getpid(), 0)
        audited = live(here)
    assert audited.faults == ["missing-rank", "shared-gpu"]
    assert "only 1 of 2 ranks uses a GPU" in audited.finding("missing-rank")["message"]


@contextlib.contextmanager
def sleeping(*command, env=None):
    with subprocess.Popen(command or ["sleep", "600"], env=env, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def test_scenario_50_another_users_gpus_are_not_idle(four):
    with running(four, "mpich", 2) as ranks, sleeping(env=BASE_ENV) as other:
        for gpu, pid in enumerate([ranks[0][0], ranks[1][0], other.pid, other.pid]):
            hold(four, pid, gpu)
        assert "idle-gpu" not in live(four).codes


def test_scenario_51_a_parent_that_starts_its_own_workers(here):
    here.add_nvidias(2)
    worker = "LOCAL_RANK=1 WORLD_SIZE=2 MASTER_ADDR=a MASTER_PORT=1 sh -c 'echo $$; exec sleep 600'"
    with sleeping("sh", "-c", f"{worker}; true", env=BASE_ENV) as parent:
        child = int(parent.stdout.readline())
        hold(here, parent.pid, 0)
        hold(here, child, 1)
        audited = live(here)
        os.kill(child, signal.SIGKILL)
    assert column(audited.json["ranks"], "local_rank") == [0, 1]
    assert (len(set(column(audited.json["ranks"], "job"))), audited.faults) == (1, [])


def test_the_mps_server_is_no_second_job(here, tmp_path):
    here.add_nvidia()
    (tmp_path / "nvidia-cuda-mps-server").symlink_to("/bin/sleep")
    with sleeping(tmp_path / "nvidia-cuda-mps-server", "600") as server, sleeping() as client:
        hold(here, server.pid, 0)
        hold(here, client.pid, 0)
        assert column(live(here).json["ranks"], "pid") == [client.pid]
