"""These tests seat the tasks of Flux jobs, through `gpuseat run` and through the plugin.

Each runs under a real Flux if there is one, and always under a replay of one. The node has four
NUMA nodes of four cores with two threads each, and GPU 0 is near the last NUMA node.
"""

import re

import pytest
from support.flux import falling_node, real_flux, replayed_flux
from support.observing import printed_codes
from support.program import column, gpuseat
from support.records import read_records
from support.tree import cpu_list

NEAR = ["12-15,28-31", "8-11,24-27", "4-7,20-23", "0-3,16-19"]
ONE_EACH = [([gpu], NEAR[gpu]) for gpu in range(4)]
TWO_EACH = [([0, 1], "8-15,24-31"), ([2, 3], "0-7,16-23")]
WHOLE = "-N1 -n4 --exclusive"


@pytest.fixture(scope="module", params=[replayed_flux, real_flux], ids=["replayed", "real"])
def flux(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flux")
    with request.param(falling_node(folder / "node"), folder) as cluster:
        yield cluster


@pytest.fixture(params=["wrapper", "plugin"])
def seated(request, flux):
    """Returns a function that runs a seated command with flags for Flux and for gpuseat."""

    def run(flags, own="", command="probe"):
        if request.param == "wrapper":
            # Flux must answer within 40% of the deadline, which a busy machine can exceed.
            return flux(flags, f"gpuseat run {own} {command}", env={"GPUSEAT_DEADLINE": 60})
        return flux(flags, command, plugin="", option=own or "on")

    return run


def seats(flux, done):
    """Returns each rank's GPU numbers and CPUs."""
    cards = flux.node.pci(0, 1, 2, 3)
    return [
        ([cards.index(gpu) for gpu in each["gpus"]], cpu_list(each["cpus"])) for each in done.ranks
    ]


def test_120_each_rank_keeps_the_two_gpus_that_flux_gave_it(flux, seated):
    done = seated("-N1 -n2 -g2 -c8 -o gpu-affinity=per-task")
    assert (seats(flux, done), done.err) == (TWO_EACH, "")
    few_cores = seats(flux, seated("-N1 -n2 -g2 -o gpu-affinity=per-task"))
    assert few_cores == [([0, 1], "1,17"), ([2, 3], "0,16")]


@pytest.mark.parametrize("tasks", [2, 3, 4])
def test_120_the_seats_of_mpibind_are_kept(flux, seated, tasks):
    flags = f"-N1 -n{tasks} --exclusive -o mpibind=on"
    before, done = seats(flux, flux(flags, "probe")), seated(flags)
    assert sorted(gpu for gpus, _ in before for gpu in gpus) == [0, 1, 2, 3]
    assert (seats(flux, done), done.err) == (before, "")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-N2 -n4 --exclusive", TWO_EACH * 2),
        ("-N2 -n8 -g1 -c4", ONE_EACH * 2),
        ("-N2 -n5 --exclusive", [*ONE_EACH[:2], TWO_EACH[1], *TWO_EACH]),
        ("-N2 -n4 --exclusive --taskmap=cyclic", [TWO_EACH[0]] * 2 + [TWO_EACH[1]] * 2),
        ("-N2 --tasks-per-node=4", ONE_EACH * 2),
    ],
)
def test_121_no_gpu_is_idle_and_each_rank_has_near_cores(flux, seated, flags, expected):
    done = seated(flags)
    assert (seats(flux, done), done.err) == (expected, "")


def test_121_a_job_whose_cores_are_far_gets_a_fix_that_works(flux, seated):
    # Flux's own scheduler grants the first four cores, and only GPU 3 is near those.
    done = seated("-N2 -n8 -g1")
    assert seats(flux, done) == [([0], "1,17"), ([1], "2,18"), ([2], "3,19"), ([3], "0,16")] * 2
    assert printed_codes(done) == ["far-cpus"] * 2
    assert "with -N and --exclusive" in done.err
    fixed = seated("-N2 -n8 -g1 --exclusive")
    assert (seats(flux, fixed), fixed.err) == (ONE_EACH * 2, "")


def test_gpus_that_flux_withholds_from_an_uneven_job_are_not_used(flux, seated):
    done = seated("-N2 -n5 -g1 -c4")
    assert [gpus for gpus, _ in seats(flux, done)] == [[0], [1], [2], [0], [1]]
    assert printed_codes(done) == ["far-cpus"] * 2


def test_122_gpus_follow_the_cpus_of_per_task_affinity(flux, seated):
    done = seated(f"{WHOLE} -o cpu-affinity=per-task")
    assert (seats(flux, done), done.err) == (ONE_EACH[::-1], "")
    moved = seated(f"{WHOLE} -o cpu-affinity=per-task", "--rebind")
    assert seats(flux, moved) == ONE_EACH


@pytest.mark.parametrize("tasks", [3, 6])
def test_per_task_affinity_is_predicted_for_uneven_shares(flux, seated, tasks):
    flags = f"-N1 -n{tasks} --exclusive -o cpu-affinity=per-task"
    done = seated(flags)
    assert column(done.ranks, "cpus") == column(flux(flags, "probe").ranks, "cpus")
    assert {gpu for gpus, _ in seats(flux, done) for gpu in gpus} == {0, 1, 2, 3}
    for rank in done.ranks:
        assert any(flux.node.near_cpus(gpu) & set(rank["cpus"]) for gpu in rank["gpus"])


def test_the_maps_of_a_user_are_followed(flux, seated):
    cpus = seated(f"{WHOLE} -o 'cpu-affinity=map:4;0;12;8'")
    assert (seats(flux, cpus), cpus.err) == ([([2], "4"), ([3], "0"), ([0], "12"), ([1], "8")], "")
    gpus = seated(f"{WHOLE} -o 'gpu-affinity=map:1;0;3;2'")
    assert (seats(flux, gpus), gpus.err) == ([ONE_EACH[gpu] for gpu in (1, 0, 3, 2)], "")


def test_ranks_whose_cpus_and_gpus_flux_crossed_get_a_fix_that_works(flux, seated):
    flags = f"{WHOLE} -o cpu-affinity=per-task -o gpu-affinity=per-task"
    done = seated(flags)
    assert seats(flux, done) == [([gpu], NEAR[3 - gpu]) for gpu in range(4)]
    assert printed_codes(done) == ["far-cpus"]
    assert "fix: Give flux run -o cpu-affinity=on, and use --rebind." in done.err
    fixed = seated(f"{flags} -o cpu-affinity=on", "--rebind")
    assert (seats(flux, fixed), fixed.err) == (ONE_EACH, "")


def test_a_gpu_that_per_task_affinity_leaves_idle_is_reported(seated):
    done = seated("-N1 -n3 --exclusive -o gpu-affinity=per-task")
    assert printed_codes(done) == ["idle-gpu"]


def test_a_rank_has_the_cores_that_it_requested(flux, seated):
    # Each GPU has four near cores, which would do if the rank had not asked for eight.
    done = seated("-N1 -n2 -g1 -c8")
    assert [len(cpus) for cpus in column(done.ranks, "cpus")] == [16, 16]


def test_with_affinity_off_ranks_keep_to_the_grant(flux, seated):
    done = seated("-N1 -n2 -g1 -c2 -o cpu-affinity=off -o gpu-affinity=off")
    assert seats(flux, done) == [([0], "0-31"), ([1], "0-31")]


def test_a_job_without_gpus_that_sees_some_is_warned(seated):
    assert printed_codes(seated("-N1 -n2 -o gpu-affinity=off"))[0] == "not-granted"


def test_a_mask_from_a_script_is_not_taken_for_the_ranks_own(flux):
    done = flux(WHOLE, "sh -c 'CUDA_VISIBLE_DEVICES=2,3 gpuseat run probe'")
    assert [gpus for gpus, _ in seats(flux, done)] == [[2], [3], [2], [3]]
    assert "view-unknown" in printed_codes(done)


def test_a_scripts_mask_that_looks_like_the_first_ranks_own_is_reported(flux):
    done = flux("-N1 -n2 -g2 -c8", "env CUDA_VISIBLE_DEVICES=0,1 gpuseat run true")
    assert printed_codes(done) == ["view-unknown"]


def test_a_mask_with_another_jobs_gpu_is_reported(flux):
    done = flux("-n1 -g1", "env CUDA_VISIBLE_DEVICES=3 gpuseat run true")
    assert printed_codes(done) == ["not-granted"]


def test_gpus_that_mpibind_took_from_outside_the_grant_are_reported(seated):
    assert printed_codes(seated("-N1 -n2 -g1 -c4 -o mpibind=on")) == ["not-granted"]


def test_a_rank_that_hides_no_gpu_keeps_its_own_list(flux, seated):
    done = seated(f"{WHOLE} -o 'gpu-affinity=map:1;0;3;2'", "--expose all")
    assert [gpus for gpus, _ in seats(flux, done)] == [[1], [0], [3], [2]]


@pytest.mark.parametrize("flags", ["-n1", "-N2 -n5"])
def test_123_a_job_without_gpus_is_told_to_request_one(seated, flags):
    done = seated(flags, command="true")
    assert "[not-granted]" in done.err
    assert "-g1" in done.err
    assert "unset" not in done.err


def test_123_doctor_never_advises_unsetting_the_mask(flux):
    done = flux("-n1", "gpuseat doctor --json")
    assert done.codes[0] == "not-granted"
    for fix in column(done.json["findings"], "fix"):
        assert ("-g1" in fix, "unset" in fix) == (True, False)
    assert flux("-n1 -g1", "gpuseat count").out == "1\n"


def test_the_empty_mask_of_too_many_tasks_is_explained(flux):
    done = flux("-N1 -n8 --exclusive -o gpu-affinity=per-task", "gpuseat run true")
    assert (done.status, "Give flux run -o gpu-affinity=on" in done.err) == (125, True)


def test_ranks_that_share_know_it(seated):
    flags = "-N2 -n12 --exclusive"
    shown = seated(flags, command="sh -c 'echo $GPUSEAT_SEAT:$GPUSEAT_RANKS_ON_GPU'").out.split()
    assert sorted(shown) == sorted(["0/6:2", "1/6:2", "2/6:1", "3/6:2", "4/6:2", "5/6:1"] * 2)
    assert "--no-share forbids" in seated(flags, "--no-share", "true").err


def test_a_recorded_job_passes_its_audit(seated, tmp_path):
    assert seated(WHOLE, f"--record {tmp_path}/seats", "true").status == 0
    records = read_records(tmp_path / "seats")
    assert sorted((each["local_rank"], each["local_size"]) for each in records) == [
        (rank, 4) for rank in range(4)
    ]
    assert gpuseat("audit", "--json", tmp_path / "seats").faults == []
    assert re.fullmatch(r"flux:f\w+", records[0]["job"])
