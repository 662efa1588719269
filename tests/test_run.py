"""These tests run `gpuseat run` with the variables that launchers would set.

test_launchers.py starts real launchers.
"""

import csv
import ctypes
import os
import resource
import signal

import pytest
from support.node import EXCLUSIVE, rank_of, slurm_task
from support.program import DATA, GPUSEAT, PROBE, execute, gpuseat

CAPTURES = list(
    csv.DictReader((DATA / "launchers/expected.tsv").read_text().splitlines(), delimiter="\t")
)
TORCHRUN = {"LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "2", "RANK": "1", "WORLD_SIZE": "2"}


@pytest.mark.parametrize("row", CAPTURES, ids=lambda row: row["name"])
def test_environments_captured_under_real_launchers(node, row):
    lines = (DATA / f"launchers/{row['name']}.env").read_text().splitlines()
    env = dict(line.split("=", 1) for line in lines if "=" in line and line[0] != "#")
    seen = node.add_nvidias(4)("run", "--bind", "none", "env", env=env).env
    assert {name: seen.get(name, "unset") for name in row if name != "name"} | {
        "name": row["name"]
    } == row


@pytest.mark.parametrize(
    ("variables", "seat", "mask"),
    [
        ("MV2_COMM_WORLD_LOCAL_RANK=1 MV2_COMM_WORLD_LOCAL_SIZE=2", "1/2", "2,3"),
        ("MVP_COMM_WORLD_LOCAL_RANK=3", "3/?", "3"),
        ("PALS_RANKID=9 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4", "1/4", "1"),
        ("PALS_RANKID=9 PMI_LOCAL_RANK=0 PMI_LOCAL_SIZE=2", "0/2", "0,1"),
        ("JSM_NAMESPACE_LOCAL_RANK=2 JSM_NAMESPACE_LOCAL_SIZE=4", "2/4", "2"),
        (
            "JSM_NAMESPACE_LOCAL_RANK=2 JSM_NAMESPACE_LOCAL_SIZE=4 CUDA_VISIBLE_DEVICES=1",
            "2/4",
            "1",
        ),
        ("FLUX_TASK_LOCAL_ID=5 FLUX_TASK_RANK=5 PMI_RANK=5", "5/?", "1"),
        ("LOCAL_RANK=1 LOCAL_SIZE=4", "1/4", None),
        ("", "0/1", "0,1,2,3"),
    ],
)
def test_other_launchers(four, variables, seat, mask):
    seen = four("run", "env", env=dict(pair.split("=") for pair in variables.split())).env
    assert (seen["GPUSEAT_SEAT"], seen.get("CUDA_VISIBLE_DEVICES")) == (seat, mask)


def test_scenario_14_ranks_divide_the_inherited_mask(four):
    seen = [
        four("run", *rank_of(rank, 2), PROBE, env={"CUDA_VISIBLE_DEVICES": "0,2"}).json["gpus"]
        for rank in range(2)
    ]
    assert seen == [four.pci(0), four.pci(2)]


def test_an_inherited_mask_in_speed_order_still_names_the_same_card(here):
    here.add_nvidia(name="NVIDIA T400", model=0x1FB2, speed=1)
    here.add_nvidia(speed=9)
    assert here("run", PROBE, env={"CUDA_VISIBLE_DEVICES": "0"}).json["gpus"] == here.pci(1)


def test_run_starts_no_library(four):
    assert four("run", *rank_of(1, 4), "true").status == 0
    assert four.started() == []


def test_a_rank_of_unknown_place_is_never_rank_0(four):
    refused = four("run", "true", env={"PMI_RANK": "5", "PMI_SIZE": "8"})
    assert refused.status == 125
    assert "--local-rank" in refused.err


def test_the_same_rank_reuses_its_seat(four):
    assert four("run", GPUSEAT, "run", PROBE, env=slurm_task(1, 2)).json["gpus"] == four.pci(2, 3)


def test_inner_ranks_divide_an_outer_seat(four):
    inner = ["env", *(f"{name}={value}" for name, value in TORCHRUN.items()), GPUSEAT, "run", PROBE]
    seen = four("run", *inner, env=slurm_task(1, 2)).json
    assert (seen["gpus"], seen["device"], seen["planned"]) == (four.pci(2, 3), "1", four.pci(3)[0])


def test_an_inner_run_names_the_flags_that_it_ignores(four):
    assert four("run", GPUSEAT, "run", "true").err == ""
    done = four("run", GPUSEAT, "run", "--gpus-per-rank", 1, "--rebind", PROBE)
    assert done.json["gpus"] == four.pci(0, 1, 2, 3)
    assert "--gpus-per-rank, --rebind have no effect" in done.err


@pytest.mark.parametrize("flags", [["--no-share"], ["--cpus", "0"], ["--rebind"]])
def test_flags_that_need_the_local_size_say_so(four, flags):
    env = {"FLUX_TASK_LOCAL_ID": "0"}
    done = four("run", *flags, "true", env=env)
    assert done.status == 0
    assert f"{flags[0]} has no effect" in done.err
    assert "--local-size" in done.err
    assert "[option-ignored]" not in four("run", *flags, "--local-size", 1, "true", env=env).err


def test_a_rank_that_learns_its_local_size_keeps_its_seat(here):
    here.add_nvidias(4, compute_mode=EXCLUSIVE)
    done = here("run", GPUSEAT, "run", *rank_of(1, 4), "env", env={"FLUX_TASK_LOCAL_ID": "1"})
    assert (done.env["GPUSEAT_SEAT"], done.env["CUDA_VISIBLE_DEVICES"]) == ("1/4", "1")


def test_workers_numbered_like_their_rank_are_warned(four):
    def worker(*flags):
        return four("run", GPUSEAT, "run", *flags, PROBE, env=slurm_task(0, 2))

    assert "[seat-ambiguous]" in worker(*rank_of(1, 2)).err
    for number in range(2):
        told = worker("--launcher", "none", *rank_of(number, 2))
        assert told.json["gpus"] == four.pci(number)
        assert "[seat-ambiguous]" not in told.err


def test_a_shared_exclusive_gpu_is_refused_on_every_rank(here):
    here.add_nvidias(1, compute_mode=EXCLUSIVE)
    assert [here("run", *rank_of(rank, 2), "true").status for rank in range(2)] == [125, 125]


def test_status_signals_and_descriptors_are_the_programs_own(four):
    assert four("run", "sh", "-c", "exit 42").status == 42
    assert four("run", "sh", "-c", "kill -USR1 $$").status == -signal.SIGUSR1
    reader, writer = os.pipe()
    four("run", "--ask", "always", "bash", "-c", f"echo $PPID >&{writer}", pass_fds=[writer])
    assert int(os.read(reader, 64)) == os.getpid()
    listed = four("run", "--ask", "always", "sh", "-c", "ls /proc/$$/fd")
    assert listed.out.split() == ["0", "1", "2"]


@pytest.mark.parametrize("dashes", [[], ["--"]])
def test_the_programs_arguments_pass_untouched(four, dashes):
    words = ["--help", "--", "--bind", "[a,b]", "", "-v", "++", "--json", "two words"]
    assert (
        four("run", "--bind=none", *dashes, "printf", "%s\n", *words).out.split("\n")[:-1] == words
    )


def test_a_program_that_cant_start_exits_as_in_a_shell(four, tmp_path):
    (tmp_path / "text").write_text("")
    assert four("run", "no-such-program").status == 127
    assert four("run", tmp_path / "text").status == 126
    assert four("run").status == four("run", "--no-such-flag", "true").status == 125


def test_no_gpu_stops_the_program_unless_allowed(here):
    assert here("run", "true").status == 125
    seen = here("run", "--allow-no-gpu", "env").env
    assert (seen["GPUSEAT_SEAT"], seen.get("GPUSEAT_DEVICE")) == ("0/1", None)


def test_another_nodes_cpus_are_not_bound():
    refused = gpuseat("run", "--machine", "example:eight-gpu", "true")
    assert refused.status == 125
    assert "--bind none" in refused.err


def test_memory_is_preferred_only_on_request(four):
    if not os.path.exists("/proc/self/numa_maps"):
        pytest.skip("needs a NUMA kernel")
    assert " prefer" not in four("run", "cat", "/proc/self/numa_maps").out
    bound = four("run", "--bind", "cpu+mem", "cat", "/proc/self/numa_maps")
    assert " prefer:0" in bound.out or "bind-failed" in bound.err


@pytest.mark.parametrize(
    ("env", "code"),
    [
        (slurm_task(SLURM_GPUS_ON_NODE="0"), "not-granted"),
        (
            {
                "OMPI_COMM_WORLD_LOCAL_RANK": "0",
                "OMPI_COMM_WORLD_LOCAL_SIZE": "2",
                "OMPI_NUM_APP_CTX": "2",
            },
            "mpmd",
        ),
        (
            {
                "OMPI_COMM_WORLD_LOCAL_RANK": "0",
                "OMPI_COMM_WORLD_LOCAL_SIZE": "2",
                "SLURM_JOB_GPUS": "0,1",
                "SLURM_STEP_GPUS": "0",
                "CUDA_VISIBLE_DEVICES": "0",
            },
            "launcher-narrowed",
        ),
    ],
)
def test_doubtful_launches_warn_and_go_on(four, env, code):
    done = four("run", "true", env=env)
    assert done.status == 0
    assert f"[{code}]" in done.err


def test_a_rank_that_shares_asks_nvml_about_its_own_gpu_alone(four):
    four.gpus[3]["compute_mode"] = EXCLUSIVE
    four.gpus[2]["fault"] = "hang"
    assert "[exclusive-gpu]" in four("run", *rank_of(7, 8), "true", timeout=8).err
    done = four("run", *rank_of(0, 8), "true", timeout=8)
    assert (done.status, "[management-failed]" in done.err) == (0, False)


def test_only_the_ranks_that_share_ask(four):
    assert four("run", *rank_of(4, 5), "true").status == 0
    assert four.started() == []


def test_a_site_without_exclusive_gpus_skips_the_question(four):
    four.write("etc", **{"gpuseat.conf": "assume-shareable = yes"})
    assert four("run", *rank_of(0, 8), "true").status == 0
    assert four.started() == []


def test_nvml_that_hangs_holds_no_rank_up(four):
    four.settings["nvml"] = "hang"
    # If gpuseat left a child process running, the child would hold the output pipe open and this
    # call would time out.
    done = four("run", *rank_of(0, 8), "--deadline", 1, "env", timeout=8)
    assert done.env["CUDA_VISIBLE_DEVICES"] == "0"
    assert "unknown whether a shared GPU is in exclusive-process mode" in done.err


def adopt_orphans():
    """Makes this process adopt its orphaned descendants, as a container's first process does."""
    assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0  # 36 is PR_SET_CHILD_SUBREAPER.


@pytest.mark.parametrize("before", [None, adopt_orphans])
def test_the_program_inherits_no_child(four, before):
    script = "read -r children < /proc/$$/task/$$/children; echo [$children]"
    done = four("run", *rank_of(0, 8), "sh", "-c", script, preexec_fn=before)
    assert done.out == "[]\n"


def lose_the_reader():
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, 2)


def fill_the_log():
    os.dup2(os.memfd_create("log"), 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@pytest.mark.parametrize("before", [lose_the_reader, fill_the_log])
def test_a_message_that_cant_be_written_ends_no_rank(four, before):
    show = ["grep", "SigIgn", "/proc/self/status"]
    done = four("run", "--verbose", *show, preexec_fn=before)
    assert (done.status, done.out) == (0, execute(*show).out)


def test_only_machine_files_need_hwloc(four, tmp_path):
    (tmp_path / "libhwloc.so.15").write_text("damaged")
    env = {"LD_LIBRARY_PATH": f"{tmp_path}:{four.env['LD_LIBRARY_PATH']}"}
    assert four("run", *rank_of(1, 2), "env", env=env).env["CUDA_VISIBLE_DEVICES"] == "2,3"
    for command in [["snapshot"], ["list", "--machine", "example:tiled"]]:
        failed = four(*command, "--json", env=env)
        assert failed.status == 2
        assert "libhwloc15" in failed.finding("helper-failed")["fix"]
