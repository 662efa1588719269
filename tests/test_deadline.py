"""These tests check that after a slow or failed query, gpuseat warns and still runs the rank."""

import pytest
from support.node import rank_of, slurm_task, stalled
from support.program import BUILD, PROBE, column, execute
from support.records import read_records

# PATIENCE is the tests' timeout in seconds. Every simulated stall lasts at least 30 seconds, so a
# command that waits for one times out.
PATIENCE = 12
QUICK = {"GPUSEAT_DEADLINE": "2"}


@pytest.fixture
def stuck(four):
    """Returns variables under which opening the driver's /proc file for GPU 1 blocks."""
    return four.env | QUICK | stalled(f"{four.gpus[1]['pci']}/information")


@pytest.mark.parametrize(
    "words",
    [
        ["count"],
        ["list"],
        ["doctor"],
        ["plan", "-n", 2],
        ["run", "true"],
        ["bench", "copy", "--size", "1K"],
    ],
)
def test_scenario_28_every_command_names_the_gpu_whose_entry_blocks(four, stuck, words):
    done = four(*words, env=stuck, timeout=PATIENCE)
    assert f"GPU {four.gpus[1]['pci']} did not answer" in done.out + done.err


def test_scenario_28_the_late_gpu_keeps_its_place(four, stuck):
    assert four("count", "--ask", "never", env=stuck, timeout=PATIENCE).out == "4\n"
    for rank in [1, 2]:
        done = four("run", *rank_of(rank, 4), PROBE, env=stuck, timeout=PATIENCE)
        assert done.json["gpus"] == four.pci(rank)


def test_scenario_28_the_library_answers_too(four, stuck):
    env = stuck | slurm_task(3, 4)
    seat = execute(BUILD / "bin/seat", env=env, timeout=PATIENCE).json
    assert (seat["gpus"], seat["findings"]) == (four.pci(3), ["gpu-unresponsive"])
    assert four.gpus[1]["pci"] in execute(BUILD / "bin/seat_c", 0, env=env, timeout=PATIENCE).err


def test_every_entry_blocks_as_under_the_drivers_lock(four):
    four.settings.update(cuda="hang", nvml="hang")
    env = QUICK | stalled("/information")
    done = four("run", *rank_of(2, 4), "env", env=env, timeout=PATIENCE)
    assert done.env["CUDA_VISIBLE_DEVICES"] == "2"


def test_an_amd_card_whose_files_block_is_named(here):
    here.add_amd(0xC1)
    here.add_amd(0xC6)
    env = QUICK | stalled("c1:00.0/serial_number")
    listed = here("list", "--json", env=env, timeout=PATIENCE)
    assert "0000:c1:00.0" in listed.finding("gpu-unresponsive")["message"]
    assert column(listed.gpus, "serial") == [None, "692201000"]


@pytest.mark.parametrize("flags", [[], ["--allow-no-gpu"]])
def test_scenario_29_a_slow_cuda_leaves_the_predicted_seat(four, flags):
    four.write("tmp/nvidia-mps", control="")
    four.settings["cuda"] = "hang"
    for rank in [0, 3]:
        done = four("run", *flags, *rank_of(rank, 4), "env", env=QUICK, timeout=PATIENCE)
        assert done.env["CUDA_VISIBLE_DEVICES"] == four.gpus[rank]["uuid"]
        assert ("[runtime-hung]" in done.err) == (rank == 0)


def test_scenario_29_slow_nvml_under_mig_is_a_timeout(here):
    slices = here.add_slices(here.add_nvidia(), [0, 1])
    here.settings["nvml"] = "hang"
    counted = here("count", "--json", env=QUICK, timeout=PATIENCE)
    assert (counted.status, counted.codes) == (2, ["management-failed"])
    env = QUICK | {"CUDA_VISIBLE_DEVICES": slices[1]}
    done = here("run", "env", env=env, timeout=PATIENCE)
    assert done.env["CUDA_VISIBLE_DEVICES"] == slices[1]
    assert "NVML did not answer" in done.err
    allowed = here("run", "--allow-no-gpu", "env", env=QUICK, timeout=PATIENCE)
    assert allowed.env["CUDA_VISIBLE_DEVICES"] == "-1"


def test_a_rank_that_is_allowed_no_gpu_sees_none(four):
    four.settings["cuda"] = "crash"
    done = four("run", "--allow-no-gpu", "--ask", "always", "env")
    assert done.env["CUDA_VISIBLE_DEVICES"] == "-1"


@pytest.mark.parametrize("command", [["record"], ["run", "--record"]])
def test_scenario_30_a_folder_that_stalls_stops_no_program(four, tmp_path, command):
    env = QUICK | stalled(tmp_path / "seats")
    done = four(*command, tmp_path / "seats", "--", "echo", "ran", env=env, timeout=PATIENCE)
    assert (done.status, done.out) == (0, "ran\n")
    assert "within the deadline of 2 s. [record-failed]" in done.err


def test_a_sites_file_that_stalls_stops_no_program(four):
    env = QUICK | {"GPUSEAT_CONFIG": "/far/away.conf"} | stalled("/far/")
    done = four("run", "echo", "ran", env=env, timeout=PATIENCE)
    assert (done.out, "[config-late]" in done.err) == ("ran\n", True)


@pytest.mark.parametrize(
    ("env", "code"),
    [({"PMIX_RANK": "3"}, "local-rank-unknown"), ({"LOCAL_RANK": "abc"}, "bad-rank")],
)
def test_scenario_31_record_starts_a_rank_that_it_cant_number(four, tmp_path, env, code):
    done = four("record", tmp_path / "seats", "--", "echo", "ran", env=env)
    assert (done.status, done.out) == (0, "ran\n")
    assert "warning: " in done.err
    assert f"[{code}]" in done.err
    (record,) = read_records(tmp_path / "seats")
    assert (record["rank"], record["local_rank"], len(record["visible"])) == (None, None, 4)


def told_by(node, code, *words, env=lambda rank: {}):
    """Runs four local ranks, and returns those that print the finding `code`."""
    runs = [node("run", *words, "true", env=slurm_task(rank, 4) | env(rank)) for rank in range(4)]
    assert [run.status for run in runs] == [0] * 4
    return [rank for rank, run in enumerate(runs) if f"[{code}]" in run.err]


def test_scenario_32_a_rank_warns_of_its_own_mask(here):
    def per_task(rank):
        mask = "4-7" if rank == 1 else str(rank)
        return {"SLURM_TRES_BIND": "gres/gpu:per_task:1", "CUDA_VISIBLE_DEVICES": mask}

    here.add_nvidias(8)
    assert told_by(here, "mask-truncated", env=per_task) == [1]
    assert told_by(here, "mask-truncated", env=lambda _: {"CUDA_VISIBLE_DEVICES": "0,1,9"}) == [0]


def test_scenario_32_a_fault_of_the_node_is_said_once(eight):
    eight.write(eight.gpus[7]["folder"], current_link_width=63)
    eight.gpus[7]["fault"] = "lost"

    def pretend(_):
        return eight.pretend_cpus()

    assert told_by(eight, "gpu-lost", env=pretend) == [0]
    assert told_by(eight, "record-failed", "--record", "/proc/nowhere", env=pretend) == [0]
    assert told_by(eight, "far-cpus", "--cpus", "0-7", env=pretend) == [0]


def test_any_rank_says_that_it_went_without_the_sites_file(four, tmp_path):
    (tmp_path / "late.conf").write_text("policy = round-robin")
    env = QUICK | stalled("late.conf") | {"GPUSEAT_CONFIG": str(tmp_path / "late.conf")}
    done = four("run", *rank_of(1, 4), "true", env=env, timeout=PATIENCE)
    assert (done.status, "config-late" in done.err) == (0, True)


def test_the_drivers_version_file_blocks_nothing(four):
    done = four("run", PROBE, env=QUICK | stalled("nvidia/version"), timeout=PATIENCE)
    assert done.json["gpus"] == four.pci(0, 1, 2, 3)
