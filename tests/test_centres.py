"""These tests check the launch lines for HPC centres in docs/recipes.md.

Each line must produce the binding that its centre documents.
"""

import pytest
from support.node import Node, shaped
from support.program import GPUSEAT, SOURCE, cpu_set, execute
from support.slurm import slurm_on
from support.tree import regular_cpus

REPORT = "sh -c 'echo $SLURM_PROCID $(env | grep -E \"^(GPUSEAT_|UCX|MPICH|FI_|ROCR|CUDA)\")'"


def recipe(centre):
    rows = (SOURCE / "docs/recipes.md").read_text().split(f"# {centre}", 1)[1]
    return rows.splitlines()[1]


def seats_under_slurm(node, centre, **shape):
    with slurm_on(node, **shape) as run:
        done = run(recipe(centre).replace("srun", "srun -N1").replace("./app", REPORT))
    assert (done.status, done.err) == (0, "")
    lines = sorted(line.split() for line in done.out.splitlines())
    return [dict(word.split("=", 1) for word in line[1:]) for line in lines]


def seats_under_pals(node, centre, masks):
    """Runs a centre's recipe with the variables and CPU binding that PALS would set.

    The PALS launcher is not public, so the tests can't run it.
    """
    flags = recipe(centre).split("gpuseat run")[1].split()[:-1]
    seats = []
    for rank, mask in enumerate(masks):
        env = {"PALS_RANKID": rank, "PALS_LOCAL_RANKID": rank, "PALS_LOCAL_SIZE": len(masks)}
        env = node.env | node.pretend_cpus() | {name: str(value) for name, value in env.items()}
        done = execute("taskset", "-c", mask, GPUSEAT, "run", *flags, "env", env=env)
        assert (done.env["GPUSEAT_SEAT_CPUS"], done.err) == (mask, "")
        seats.append(done.env)
    return seats


def cores_by_gpu(node, seats, mask="CUDA_VISIBLE_DEVICES"):
    return {
        int(seat[mask]): {cpu % len(node.cores) for cpu in cpu_set(seat["GPUSEAT_SEAT_CPUS"])}
        for seat in seats
    }


def test_frontier_and_lumi(tmp_path):
    node = Node(tmp_path, regular_cpus(4, 2, 8))
    for die, numa in enumerate([3, 3, 1, 1, 0, 0, 2, 2]):
        node.add_amd(0xC1 + 4 * die, numa)
    reserved = ",".join(str(cpu) for core in range(0, 64, 8) for cpu in (2 * core, 2 * core + 1))
    seats = seats_under_slurm(node, "Frontier", more=f"CpuSpecList={reserved}")
    first_cores = [49, 57, 17, 25, 1, 9, 33, 41]
    assert cores_by_gpu(node, seats, "ROCR_VISIBLE_DEVICES") == {
        gpu: set(range(first, first + 7)) for gpu, first in enumerate(first_cores)
    }


def test_perlmutter(tmp_path):
    node = shaped(tmp_path, [3, 2, 1, 0])
    for number in range(4):
        node.add_slingshot(f"cxi{number}", 0x90 + number, 3 - number)
    seats = seats_under_slurm(node, "Perlmutter")
    assert cores_by_gpu(node, seats) == {
        3 - at: set(range(16 * at, 16 * at + 16)) for at in range(4)
    }
    assert {seat["MPICH_OFI_NIC_POLICY"] for seat in seats} == {"GPU"}


def test_juwels_booster(tmp_path):
    node = shaped(tmp_path, [3, 1, 7, 5], numa=8, cores=6)
    for number, numa in enumerate([3, 1, 7, 5]):
        node.add_nic(f"mlx5_{number}", 0x90 + number, numa)
    seats = seats_under_slurm(node, "JUWELS Booster")
    assert cores_by_gpu(node, seats) == {
        gpu: set(range(6 * numa, 6 * numa + 6)) for gpu, numa in enumerate([3, 1, 7, 5])
    }
    assert [seat["UCX_NET_DEVICES"] for seat in seats] == [f"mlx5_{at}:1" for at in range(4)]


def test_four_gh200(tmp_path):
    node = shaped(tmp_path, [0, 1, 2, 3], cores=72, threads=1)
    seats = seats_under_slurm(node, "Alps")
    assert cores_by_gpu(node, seats) == {at: set(range(72 * at, 72 * at + 72)) for at in range(4)}


def test_polaris(tmp_path):
    node = shaped(tmp_path, [3, 2, 1, 0], cores=8)
    seats = seats_under_pals(node, "Polaris", [f"{8 * at}-{8 * at + 7}" for at in range(4)])
    assert [seat["CUDA_VISIBLE_DEVICES"] for seat in seats] == ["3", "2", "1", "0"]


@pytest.mark.parametrize("hierarchy", ["COMPOSITE", "FLAT"])
def test_aurora(tmp_path, hierarchy, monkeypatch):
    node = Node(tmp_path, regular_cpus(2, 1, 52))
    for card in range(6):
        node.add_intel(0x18 + 0x20 * card, card // 3)
    given = node.pretend_cpus
    monkeypatch.setattr(
        node, "pretend_cpus", lambda: given() | {"ZE_FLAT_DEVICE_HIERARCHY": hierarchy}
    )
    masks = recipe("Aurora").split("list:")[1].split()[0].split(":")
    tiles = [seat["ZE_AFFINITY_MASK"] for seat in seats_under_pals(node, "Aurora", masks)]
    assert tiles == [str(at) if hierarchy == "FLAT" else f"{at // 2}.{at % 2}" for at in range(12)]
