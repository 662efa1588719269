"""These tests compare gpuseat with the real mpibind, under a real Flux, on four shapes of node.

Run them with `-s` to see the figures.
"""

import pytest
from support.flux import mpibind_folder, real_flux
from support.node import shaped

SHAPES = {
    "4 NUMA nodes, GPUs in falling order": {"gpus": [3, 2, 1, 0], "numa": 4, "cores": 4},
    "2 NUMA nodes, 8 GPUs": {"gpus": [0] * 4 + [1] * 4, "numa": 2, "cores": 16},
    "2 NUMA nodes, 6 GPUs": {"gpus": [0, 0, 0, 1, 1, 1], "numa": 2, "cores": 21, "threads": 4},
}
TASKS = [1, 2, 3, 4, 5, 6, 8, 16]


class Placement:
    """A Placement sums up a job. `near` holds each rank's share of near CPUs, in rising order."""

    def __init__(self, node, done):
        self.near = sorted(
            len(set().union(*map(node.near_cpus, rank["gpus"])) & set(rank["cpus"]))
            / len(rank["cpus"])
            for rank in done.ranks
        )
        self.idle_gpus = len(node.gpus) - len({gpu for rank in done.ranks for gpu in rank["gpus"]})
        used = {cpu % len(node.cores) for rank in done.ranks for cpu in rank["cpus"]}
        self.idle_cores = len(node.cores) - len(used)

    def __repr__(self):
        idle = f"{self.idle_gpus} GPUs, {self.idle_cores} cores"
        return f"near {self.near[0]:.2f}-{self.near[-1]:.2f}, idle: {idle}"


def compare(flux, tasks, own=""):
    """Returns the Placements of gpuseat, with the flags `own`, and of mpibind."""
    flags = f"-N1 -n{tasks} --exclusive"
    wrapped = flux(flags, f"gpuseat run {own} probe")
    assert flux(flags, "probe", plugin="", option=own or "on").ranks == wrapped.ranks
    ours, theirs = (
        Placement(flux.node, each) for each in (wrapped, flux(f"{flags} -o mpibind=on", "probe"))
    )
    print(f"\n{tasks:2} tasks {own:11} gpuseat: {ours}; mpibind: {theirs}", end="")
    return ours, theirs


@pytest.mark.parametrize("shape", SHAPES)
def test_ranks_are_as_near_as_under_mpibind_and_no_more_is_idle(shape, tmp_path):
    mpibind_folder()
    with real_flux(shaped(tmp_path / "node", **SHAPES[shape]), tmp_path) as flux:
        for tasks in TASKS:
            ours, theirs = compare(flux, tasks)
            assert all(one >= other for one, other in zip(ours.near, theirs.near, strict=True))
            assert ours.idle_gpus <= theirs.idle_gpus
            assert ours.idle_cores <= theirs.idle_cores


def test_cores_that_are_near_no_gpu_stay_idle_unless_all_are_requested(tmp_path):
    mpibind_folder()
    with real_flux(shaped(tmp_path / "node", [3, 1, 7, 5], numa=8, cores=6), tmp_path) as flux:
        for tasks in TASKS:
            ours, theirs = compare(flux, tasks)
            assert (ours.near[0] >= theirs.near[0], ours.idle_gpus) == (True, 0)
            if ours.idle_cores > theirs.idle_cores:
                assert ours.near[0] == 1
                ours, theirs = compare(flux, tasks, "--cores all")
                assert (ours.near, ours.idle_cores) == (theirs.near, 0)
