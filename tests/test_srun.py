"""These tests run srun command lines under a real Slurm, which binds tasks to simulated CPUs."""

import os
import random
import re
import stat

import pytest
from support.node import shaped
from support.program import column, cpu_set
from support.records import read_records
from support.slurm import slurm_on

WHOLE = "srun -N1 -n4 -c32"


@pytest.fixture(scope="module")
def falling(tmp_path_factory):
    return shaped(tmp_path_factory.mktemp("falling"), [3, 2, 1, 0])


@pytest.fixture(scope="module", params=[False, True], ids=["system", "newer"])
def launch(request, falling):
    with slurm_on(falling, newer=request.param) as run:
        yield run


def numbers(node, ranks):
    order = column(node.gpus, "pci")
    return [[order.index(pci) for pci in rank["gpus"]] for rank in ranks]


def near_ranks(node, ranks):
    """Returns how many ranks have a CPU near one of their GPUs.

    The result is at most the number of such CPUs, because unbound ranks can't all run on them at
    once.
    """
    near = [
        {cpu for pci in rank["gpus"] for cpu in node.near_cpus(pci)} & set(rank["cpus"])
        for rank in ranks
    ]
    return min(sum(map(bool, near)), len(set().union(*near)))


def shared(groups):
    return sum(map(len, groups)) - len(set().union(*groups))


def shared_cores(node, ranks):
    return shared([{cpu % len(node.cores) for cpu in rank["cpus"]} for rank in ranks])


# CHANGES matches a fix that lists changes to the command line.
CHANGES = re.compile(r"fix: ((?:Give srun|Use --rebind|Use --policy|Leave out srun's).*)\.")


def mended(flags, own, log):
    """Returns srun's flags and gpuseat's flags after applying the fix that `log` suggests."""
    fix = CHANGES.search(log)[1]
    for change in (fix[0].lower() + fix[1:]).split(", and "):
        if change.startswith("give srun "):
            flag = change.removeprefix("give srun ").replace("-c ", "-c").split()[0]
            name = re.match(r"-c|[^=]*=", flag)[0]
            flags = [each for each in flags if not each.startswith(name)] + [flag]
        elif change == "leave out srun's --cpu-bind":
            flags = [each for each in flags if not each.startswith("--cpu-bind")]
        else:
            assert change.startswith("use --"), change
            own = [*own, change.removeprefix("use ")]
    return flags, own


def seat_line(flags, own):
    return f"srun -N1 {' '.join(flags)} gpuseat run {' '.join(own)} probe"


def test_gpus_follow_the_users_cpus(launch, falling):
    done = launch(f"{WHOLE} --gpus-per-node=4 --cpu-bind=map_cpu:16,0,48,32 gpuseat run probe")
    assert column(done.ranks, "cpus") == [[16], [0], [48], [32]]
    assert (numbers(falling, done.ranks), done.err) == ([[2], [3], [0], [1]], "")


def test_a_forgotten_c_is_named_once(launch, falling):
    done = launch("srun -N1 -n4 --gpus-per-node=4 gpuseat run probe")
    assert done.err.count("warning") == 1
    assert "Give srun -c 32" in done.err


def test_the_advised_c_fits_every_node(launch):
    assert (
        "-c 42"
        not in launch("srun -N2 -n7 -c2 -mblock:block --gpus-per-node=4 gpuseat run true").err
    )
    log = launch("salloc -Q -N1 -n4 --gpus-per-node=4 srun gpuseat run true").err
    assert "-c 32 (and sbatch or salloc too" in log


def test_a_short_last_node_may_have_no_gpu_rank(launch):
    ranks = launch("srun -N2 -n5 -c32 --gpus-per-node=4 gpuseat run --gpu-ranks 3 probe").ranks
    assert ranks[4]["gpus"] == []


def test_no_share_says_where_it_cant_check(launch):
    job = f"{WHOLE} --gpus-per-node=4 --gpu-bind=single:1 gpuseat run --no-share true"
    assert "[option-ignored]" in launch(job).err


def test_a_daemon_that_salloc_narrowed(falling):
    with slurm_on(falling) as run:
        job = "salloc -Q -N1 -n4 -c32 --gpus-per-task=1 mpiexec.mpich gpuseat run true"
        assert "[launcher-narrowed]" in run(job).err


def test_scenario_36_far_per_task_gpus(launch, falling):
    flags = ["-n4", "-c32", "--gpus-per-task=1"]
    done = launch(seat_line(flags, []))
    if near_ranks(falling, done.ranks) == 4:
        pytest.skip("this Slurm chooses near GPUs by itself")
    assert done.err.count("warning") == 1
    again = launch(seat_line(*mended(flags, [], done.err)))
    assert (near_ranks(falling, again.ranks), again.err) == (4, "")
    assert shared_cores(falling, again.ranks) == 0


def test_scenario_37_masks_in_the_newer_spelling(falling):
    with slurm_on(falling, newer=True) as run:
        ranks = run(
            "srun -N1 -n2 -c64 --gpus-per-node=4 --tres-bind=gres/gpu:mask:0x3,0xc "
            "gpuseat run probe"
        ).ranks
    assert numbers(falling, ranks) == [[0, 1], [2, 3]]
    assert shared_cores(falling, ranks) == 0


def test_scenario_40_a_program_that_selects_by_local_rank(launch, falling):
    ranks = launch(
        f"{WHOLE} --gpus-per-node=4 sh -c 'LOCAL_RANK=$SLURM_LOCALID exec gpuseat run probe'"
    ).ranks
    for at, rank in enumerate(ranks):
        assert rank["gpus"][at] == rank["planned"]
        assert set(rank["cpus"]) == falling.near_cpus(rank["planned"])


def test_scenario_41_memory_follows_or_is_reported(launch, tmp_path):
    job = f"{WHOLE} --gpus-per-node=4 --mem-bind=map_mem:0"
    assert launch(f"{job} gpuseat run --record {tmp_path}/moved true").err == ""
    policies = column(read_records(tmp_path / "moved"), "memory_policy")
    assert policies[:3] == ["bind:3", "bind:2", "bind:1"]
    launch(f"{job} gpuseat record {tmp_path}/left")
    assert "far-memory" in launch(f"gpuseat audit --json {tmp_path}/left").faults
    launch(f"{job} gpuseat run --bind cpu+mem --record {tmp_path}/mended true")
    assert launch(f"gpuseat audit --json {tmp_path}/mended").faults == []


def test_the_audit_repeats_a_fix_that_works(launch, tmp_path):
    launch(
        f"{WHOLE} --cpu-bind=map_cpu:0,1,2,3 --gpus-per-node=4 "
        f"gpuseat run --record {tmp_path}/few true"
    )
    fix = launch(f"gpuseat audit --json {tmp_path}/few").finding("far-cpus")["fix"]
    assert fix == "Leave out srun's --cpu-bind."


def test_ranks_without_a_gpu_are_no_fault(launch, falling, tmp_path):
    done = launch(
        "srun -N1 -n8 -c16 --gpus-per-node=4 "
        f"gpuseat run --gpu-ranks 1,3,5,7 --record {tmp_path} probe"
    )
    assert numbers(falling, done.ranks) == [[], [0], [], [1], [], [2], [], [3]]
    assert (near_ranks(falling, done.ranks), shared_cores(falling, done.ranks)) == (4, 0)
    assert (done.err, launch(f"gpuseat audit --json {tmp_path}").faults) == ("", [])


def test_other_programs_keep_their_cores(launch, falling, tmp_path):
    (tmp_path / "programs").write_text("0-3 gpuseat run probe\n* probe\n")
    done = launch(f"srun -N1 -n8 -c16 --gpus-per-node=4 --multi-prog {tmp_path}/programs")
    assert done.err.count("[mpmd]") == done.err.count("--gpu-ranks 0-3") == 1
    assert shared_cores(falling, done.ranks) == 0


@pytest.mark.parametrize("flags", ["-n 4", "-n 2", "-n 8 --smt 1 --reserve-cpus 0,16,32,48"])
def test_a_plan_as_sruns_own_flags(launch, flags):
    seats = launch(f"gpuseat plan {flags} --json").json["seats"]
    ranks = launch(f"srun -N1 $(gpuseat plan {flags} --srun) probe").ranks
    assert column(ranks, "gpus") == [column(seat["gpus"], "pci") for seat in seats]
    assert [set(rank["cpus"]) for rank in ranks] == [cpu_set(seat["cpus"]) for seat in seats]


@pytest.mark.parametrize("newer", [False, True])
def test_per_task_gpus_under_device_cgroups(tmp_path, newer):
    node = shaped(tmp_path / "node", [3, 2, 1, 0], cores=4)
    for minor in range(4):
        (node.root / f"dev/nvidia{minor}").unlink()
        os.mknod(node.root / f"dev/nvidia{minor}", stat.S_IFCHR | 0o666, os.makedev(195, minor))
    flags = ["-n4", "-c8", "--gpus-per-task=1"]
    with slurm_on(node, newer=newer, cgroups=True) as run:
        plain = run(f"srun -N1 {' '.join(flags)} probe").ranks
        kept = run(seat_line(flags, []))
        moved = run(seat_line(flags, ["--rebind", f"--record {tmp_path}/seats"]))
        audit = run(f"gpuseat audit --json {tmp_path}/seats")
    assert sorted(numbers(node, plain)) == [[0], [1], [2], [3]]
    assert column(kept.ranks, "cpus") == column(plain, "cpus")
    assert column(kept.ranks, "gpus") == column(moved.ranks, "gpus") == column(plain, "gpus")
    assert kept.err.count("warning") == (near_ranks(node, plain) < 4)
    assert (near_ranks(node, moved.ranks), shared_cores(node, moved.ranks)) == (4, 0)
    assert audit.faults == ["peers-hidden"]


def some_flags(rng, node):
    gpus, cpus = len(node.gpus), sum(map(len, node.numa))
    ranks = rng.choice([1, 2, gpus, gpus, gpus, 2 * gpus, 3])
    threads = len(node.cores[0])
    most = cpus // ranks // threads * threads
    each = rng.choice([None, threads, most // 2, most, most])
    flags = [f"-n{ranks}", *[f"-c{each}"] * bool(each)]
    cpu_bindings = ["", "", "--cpu-bind=cores", "--cpu-bind=none", "-mblock:block", "--exclusive"]
    if (each or 0) * ranks == cpus:
        chosen = rng.sample(range(len(node.cores)), ranks)
        cpu_bindings += ["--cpu-bind=map_cpu:" + ",".join(map(str, chosen))] * 2
    order = rng.sample(range(gpus), gpus)
    all_gpus = f"--gpus-per-node={gpus}"
    gpu_bindings = [all_gpus] * 3 + [
        f"--gres=gpu:{gpus // 2}",
        f"{all_gpus} --gpu-bind=closest",
        f"{all_gpus} --gpu-bind=map_gpu:{','.join(map(str, order))}",
        f"{all_gpus} --gpu-bind=mask_gpu:0x3,0xc",
    ]
    if ranks <= gpus:
        gpu_bindings += [f"--gpus-per-task={gpus // ranks}"] * 2
    return [*flags, *rng.choice(cpu_bindings).split(), *rng.choice(gpu_bindings).split()]


@pytest.mark.parametrize(
    ("gpus", "numa", "cores", "threads", "newer"),
    [
        ([3, 2, 1, 0], 4, 8, 2, False),
        ([3, 1, 7, 5], 8, 3, 2, False),
        ([0, 0, 0, 0, 1, 1, 1, 1], 2, 12, 1, False),
        ([1, 1, 0, 0], 2, 6, 2, True),
    ],
)
def test_no_generated_line_is_worse_off(tmp_path, gpus, numa, cores, threads, newer):
    node = shaped(tmp_path, gpus, numa, cores, threads)
    rng = random.Random(int(os.environ.get("GPUSEAT_TEST_SEED", "13")) * numa * cores)
    lines = int(os.environ.get("GPUSEAT_TEST_LINES", "20"))
    faults, launched = [], 0
    with slurm_on(node, newer=newer) as run:
        for _ in range(lines):
            flags = some_flags(rng, node)
            alone = run(f"srun -I5 -N1 {' '.join(flags)} probe")
            if alone.status != 0:
                continue
            launched += 1
            done = run(seat_line(flags, []))
            faults += [(flags, fault) for fault in losses(node, flags, alone.ranks, done.ranks)]
            if CHANGES.search(done.err):
                line = seat_line(*mended(flags, [], done.err))
                again = run(line)
                if again.status != 0 or "[far-cpus]" in again.err or "[shared-cores]" in again.err:
                    faults.append(f"{flags}\n{done.err}{line}\n{again.err}")
    if faults:
        pytest.fail("\n".join(map(str, faults)))
    assert launched > lines // 2


def by_hand(rank, ranks):
    """Returns the GPUs that `rank` would pick by itself, without gpuseat.

    It picks an equal share of its visible GPUs, or else GPU `rank % count`.
    """
    gpus = rank["gpus"]
    place = [other for other in ranks if other["gpus"] == gpus].index(rank)
    each = len(gpus) // column(ranks, "gpus").count(gpus)
    if each > 1 and all(other["gpus"] == gpus for other in ranks):
        return gpus[place * each : (place + 1) * each]
    return [gpus[rank["rank"] % len(gpus)]]


def losses(node, flags, alone, seated):
    alone = [rank | {"gpus": by_hand(rank, alone)} for rank in alone]
    bound = len({tuple(rank["cpus"]) for rank in alone}) == len(alone)
    # A bound rank must keep as many CPUs as it had without gpuseat. An unbound rank must keep only
    # as many as it requested with -c.
    asked = next((int(flag[2:]) for flag in flags if flag.startswith("-c")), 1)
    for before, after in zip(alone, seated, strict=True):
        if len(after["cpus"]) < (len(before["cpus"]) if bound else min(asked, len(before["cpus"]))):
            yield f"rank {after['rank']} has fewer CPUs"
    if shared_cores(node, seated) > shared_cores(node, alone):
        yield "more cores are shared"
    if shared([set(r["gpus"]) for r in seated]) > shared([set(r["gpus"]) for r in alone]):
        yield "more GPUs are shared"
    if near_ranks(node, seated) < near_ranks(node, alone):
        yield "fewer ranks are near"
