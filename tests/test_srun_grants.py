"""These tests cover launches under a real Slurm in which a rank's own view misleads it."""

import re

import pytest
from support.node import shaped
from support.program import column, gpuseat
from support.slurm import slurm_on

WHOLE = "srun -N1 -n4 -c32 --gpus-per-node=4"


@pytest.fixture(scope="module")
def falling(tmp_path_factory):
    return shaped(tmp_path_factory.mktemp("falling"), [3, 2, 1, 0])


@pytest.fixture(scope="module", params=[False, True], ids=["system", "newer"])
def launch(request, falling):
    with slurm_on(falling, newer=request.param) as run:
        yield run


def numbers(node, done):
    order = column(node.gpus, "pci")
    return [[order.index(pci) for pci in rank["gpus"]] for rank in done.ranks]


def codes(done):
    return re.findall(r"^gpuseat.*\[([a-z-]+)\]$", done.err, re.M)


def executable(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_scenario_73_each_task_is_steered_to_its_only_gpu(launch):
    done = launch(f"{WHOLE} gpuseat run printenv JAX_LOCAL_DEVICE_IDS NCCL_TESTS_DEVICE")
    assert (done.out.split(), done.err) == (["0"] * 8, "")


def test_scenario_74_one_warning_a_node_and_its_fix(launch, falling, tmp_path):
    lmp = executable(tmp_path / "lmp", "exec probe")
    job = "srun -N2 --ntasks-per-node=4 -c32 --gpus-per-node=4 gpuseat run"
    assert codes(launch(f"{job} {lmp} -k on g 4")) == ["selects-by-rank"] * 2
    done = launch(f"{job} --expose auto {lmp} -k on g 4")
    assert (numbers(falling, done), done.err) == ([[0, 1, 2, 3]] * 8, "")
    for rank in done.ranks:
        assert rank["device"] == rank["seat"][0]
        assert set(rank["cpus"]) == falling.near_cpus(rank["planned"])


def test_scenario_74_auto_cannot_undo_slurms_gpu_binding(launch, tmp_path):
    lmp = executable(tmp_path / "lmp", "true")
    done = launch(f"{WHOLE} --gpu-bind=single:1 gpuseat run --expose auto {lmp} -k on g 4")
    assert codes(done).count("selects-by-rank") == 1
    assert "no --gpus-per-task or --gpu-bind" in done.err


def test_scenario_78_masks_that_a_sites_script_sets(launch, falling, tmp_path):
    script = executable(
        tmp_path / "site.sh",
        'case $SLURM_LOCALID in 0|1) m=0,1;; *) m=2,3;; esac\nCUDA_VISIBLE_DEVICES=$m exec "$@"',
    )
    done = launch(f"{WHOLE} {script} gpuseat run probe")
    assert (numbers(falling, done), codes(done).count("view-unknown")) == ([[0], [1], [2], [3]], 1)


def test_a_mask_on_the_command_line_is_every_ranks(launch, falling):
    done = launch(f"{WHOLE} env CUDA_VISIBLE_DEVICES=2,3 gpuseat run probe")
    assert numbers(falling, done) == [[2], [2], [3], [3]]
    assert "view-unknown" not in codes(done)


@pytest.mark.parametrize("job", ["srun", "salloc -Q -n2 -c16 --gpus-per-node=2 srun"])
def test_scenario_79_gpus_that_nothing_hides(launch, falling, job):
    done = launch(f"{job} -N1 -n2 -c16 --gpus-per-node=2 --gpu-bind=none gpuseat run probe")
    used = {gpu for gpus in numbers(falling, done) for gpu in gpus}
    assert len(used) == 2 or codes(done).count("not-granted") == 1


def test_scenario_79_a_job_that_lost_its_mask_keeps_to_slurms_list(launch):
    job = "srun -N1 -n2 -c16 --gpus-per-node=2 env -u CUDA_VISIBLE_DEVICES gpuseat run"
    done = launch(f"{job} sh -c 'echo $CUDA_VISIBLE_DEVICES $SLURM_STEP_GPUS'")
    masks, granted = zip(*(line.split() for line in done.out.splitlines()), strict=True)
    assert sorted(masks) == granted[0].split(",")


def test_scenario_80_ranks_that_slurm_crowds_onto_one_node(launch, tmp_path):
    job = "srun -N2 -n8 -c16 --gpus-per-node=4"
    done = launch(f"{job} gpuseat run --record {tmp_path}/crowded true")
    assert codes(done).count("uneven-ranks") == 1
    assert "--ntasks-per-node=4" in done.err
    audit = gpuseat("audit", "--json", tmp_path / "crowded")
    assert audit.codes.count("uneven-ranks") == 1
    assert "--ntasks-per-node=4" in audit.finding("uneven-ranks")["fix"]

    mended = launch(f"{job} --ntasks-per-node=4 gpuseat run --record {tmp_path}/even true")
    assert "uneven-ranks" not in codes(mended) + gpuseat("audit", "--json", tmp_path / "even").codes


def test_scenario_80_gpus_that_an_uneven_spread_leaves_idle(launch):
    done = launch("srun -N2 -n9 -c16 --gpus-per-node=4 gpuseat run true")
    assert (codes(done).count("uneven-ranks"), "--ntasks-per-node=5" in done.err) == (1, True)


def test_scenario_81_a_task_whose_variables_were_removed(launch):
    kept = "PATH=$PATH GPUSEAT_SYSROOT=$GPUSEAT_SYSROOT"
    done = launch(f"{WHOLE} env -i {kept} gpuseat run --bind none true")
    assert (done.status, set(codes(done))) == (0, {"local-rank-unknown"})
    assert launch(f"{WHOLE} env -i {kept} gpuseat run --bind none --launcher none true").err == ""


def test_scenario_82_a_heterogeneous_job_gets_no_mpmd_warning(launch, falling):
    done = launch(f"{WHOLE} gpuseat run probe : -N1 -n2 true")
    assert (numbers(falling, done), done.err) == ([[0], [1], [2], [3]], "")


@pytest.mark.parametrize(
    ("programs", "warnings"),
    [
        ("0-3 gpuseat run true\n4-5 true", 1),
        ("0 true\n* gpuseat run true", 1),
        ("* gpuseat run true", 0),
    ],
)
def test_scenario_82_multi_prog_warns_at_most_once_a_node(launch, tmp_path, programs, warnings):
    (tmp_path / "programs").write_text(programs + "\n")
    done = launch(f"srun -N1 -n6 -c16 --gpus-per-node=4 --multi-prog {tmp_path}/programs")
    assert (done.status, codes(done).count("mpmd")) == (0, warnings)


def test_scenario_83_the_advised_c_is_the_jobs_share_of_the_node(launch):
    log = launch("srun -N1 -n2 --gpus-per-node=2 gpuseat run true").err
    assert re.findall(r"Give srun (?:-c |--cpus-per-task=)(\d+)", log) == ["32"]


@pytest.mark.parametrize("newer", [False, True], ids=["system", "newer"])
def test_scenario_83_one_core_a_rank_gets_a_note(tmp_path, newer):
    node = shaped(tmp_path / "node", [0, 0, 0, 0], numa=1, cores=32, threads=1)
    with slurm_on(node, newer=newer) as launch:
        done = launch("srun -N1 -n4 --gpus-per-node=4 gpuseat run true")
        assert (codes(done), "--cpus-per-task=8" in done.err) == (["one-core"], True)
        for asked in 1, 8:
            assert launch(f"srun -N1 -n4 -c{asked} --gpus-per-node=4 gpuseat run true").err == ""
