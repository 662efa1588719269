"""These tests start an MPI program through `gpuseat run` under real Open MPI, MPICH and Slurm."""

import pytest
from support.launch import IGNORING_LEAKS, mpiexec, on_two_hosts, with_slurm
from support.node import EXCLUSIVE, rank_of
from support.program import GPUSEAT, PROBE, column, execute

RUN = [GPUSEAT, "run"]


def test_each_rank_gets_its_own_gpu(here, mpi, mpi_probe):
    here.add_nvidias(4)
    ranks = execute(*mpiexec(mpi, "-n", 4, crowded=True), *RUN, mpi_probe(mpi), env=here.env).ranks
    assert column(ranks, "ranks") == [4] * 4
    assert column(ranks, "seat") == ["0/4", "1/4", "2/4", "3/4"]
    assert column(ranks, "gpus") == [here.pci(number) for number in range(4)]


@pytest.mark.parametrize("size", ["LOCAL_WORLD_SIZE", "LOCAL_SIZE"])
def test_left_over_variables_yield_to_the_ranks_parent(four, mpi, size):
    env = four.env | {"LOCAL_RANK": "0", size: "1"}
    ranks = execute(*mpiexec(mpi, "-n", 2, crowded=True), *RUN, PROBE, env=env).ranks
    assert column(ranks, "gpus") == [four.pci(0, 1), four.pci(2, 3)]


def test_a_wrapper_may_copy_a_ranks_numbers_for_pytorch(four):
    wrapper = 'LOCAL_RANK=$MPI_LOCALRANKID LOCAL_WORLD_SIZE=$MPI_LOCALNRANKS exec "$@"'
    job = [*mpiexec("mpich", "-n", 2), "sh", "-c", wrapper, "sh", *RUN, PROBE]
    assert column(execute(*job, env=four.env).ranks, "device") == ["0", "1"]


def test_workers_numbered_by_hand_stay_on_their_ranks_cores(four, cores):
    job = [*mpiexec("mpich", "-n", 2), *RUN]
    seats = column(execute(*job, PROBE, env=four.env).ranks, "cpus")
    workers = execute(*job, *RUN, *rank_of(0, 1), PROBE, env=four.env).ranks
    assert seats[0] != seats[1]
    assert column(workers, "cpus") == seats


def test_one_rank_widens_from_one_core_to_the_pool(crossed, cores, mpi_probe):
    job = mpiexec("openmpi", "-n", 1)
    (plain,) = execute(*job, mpi_probe("openmpi"), env=crossed.env).ranks
    (seated,) = execute(*job, *RUN, mpi_probe("openmpi"), env=crossed.env).ranks
    assert cores[1] not in plain["cpus"]
    assert seated["cpus"] == cores


def test_reversed_locality_swaps_the_ranks_cores(crossed, cores, mpi, mpi_probe):
    ranks = execute(*mpiexec(mpi, "-n", 2), *RUN, mpi_probe(mpi), env=crossed.env).ranks
    assert column(ranks, "gpus") == [crossed.pci(0), crossed.pci(1)]
    assert column(ranks, "cpus") == [[cores[1]], [cores[0]]]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("openmpi", ["--cpu-set", "0", "-n", 1]),
        ("openmpi", ["--bind-to", "core", "-n", 2]),
        ("mpich", ["-bind-to", "core", "-n", 2]),
    ],
)
def test_a_binding_that_the_user_asked_for_is_kept(crossed, mpi_probe, name, flags):
    def cpus(*wrapper):
        return column(
            execute(*mpiexec(name, *flags), *wrapper, mpi_probe(name), env=crossed.env).ranks,
            "cpus",
        )

    assert cpus(*RUN) == cpus() != cpus(*RUN, "--rebind")


def test_under_taskset_no_rank_leaves_the_set(crossed, cores, mpi, mpi_probe):
    ranks = execute(
        "taskset", "-c", cores[1], *mpiexec(mpi, "-n", 2), *RUN, mpi_probe(mpi), env=crossed.env
    ).ranks
    assert column(ranks, "cpus") == [[cores[1]]] * 2


def test_scenario_19_far_cores_are_kept_and_noted(crossed, cores, mpi_probe):
    done = execute(
        "taskset",
        "-c",
        cores[0],
        *mpiexec("mpich", "-n", 1),
        *RUN,
        mpi_probe("mpich"),
        env={**crossed.env, "CUDA_VISIBLE_DEVICES": "0"},
    )
    assert column(done.ranks, "cpus") == [[cores[0]]]
    assert "[far-cpus]" in done.err


def test_scenario_22_no_rank_starts_on_too_few_exclusive_gpus(here, mpi):
    here.add_nvidias(4, compute_mode=EXCLUSIVE)
    done = execute(*mpiexec(mpi, "-n", 8, crowded=True), *RUN, "echo", "has started", env=here.env)
    assert done.status != 0
    assert "has started" not in done.out
    assert "fewer ranks" in done.err
    assert "nvidia-cuda-mps-control" in done.err


def test_two_hosts_with_uneven_ranks(here, mpi, mpi_probe):
    here.add_nvidias(4)
    ranks = execute(*on_two_hosts(mpi, 2, 1), *RUN, mpi_probe(mpi), env=here.env).ranks
    assert column(ranks, "host") == ["left", "left", "right"]
    assert column(ranks, "gpus") == [here.pci(0, 1), here.pci(2, 3), here.pci(0, 1, 2, 3)]


def test_srun_on_two_nodes(here, mpi_probe):
    here.add_nvidias(4)
    job = ["srun", "-N2", "-n5", "--ntasks-per-node=3", "--gres=gpu:4", "--mpi=pmix"]
    env = {
        **here.env,
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,tcp",
    }
    ranks = execute(*with_slurm(), *IGNORING_LEAKS, *job, *RUN, mpi_probe("openmpi"), env=env).ranks
    assert column(ranks, "ranks") == [5] * 5
    for host in ["node1", "node2"]:
        local = [rank for rank in ranks if rank["host"] == host]
        assert column(local, "seat") == [f"{place}/{len(local)}" for place in range(len(local))]
        assert sorted(pci for rank in local for pci in rank["gpus"]) == here.pci(0, 1, 2, 3)


@pytest.mark.parametrize(
    ("flags", "gpus"),
    [
        (["--gpus-per-task=1"], [0, 1, 2, 3]),
        (["--gres=gpu:4", "--gpu-bind=map_gpu:3,1,2,0"], [3, 1, 2, 0]),
        (["--gres=gpu:4", "--gpu-bind=mask_gpu:0x3,0xc"], [0, 2, 1, 3]),
    ],
)
def test_sruns_gpu_binding_is_followed(here, flags, gpus):
    here.add_nvidias(4)
    ranks = execute(*with_slurm(), "srun", "-N1", "-n4", *flags, *RUN, PROBE, env=here.env).ranks
    assert column(ranks, "gpus") == [here.pci(number) for number in gpus]


def test_sruns_own_cpu_binding_is_replaced_and_the_users_kept(crossed, cores):
    if cores != [0, 1]:
        pytest.skip("needs CPUs 0 and 1 to be two cores")
    env = {**crossed.env, "TASK_PLUGIN": "task/affinity", "SOCKETS": "1", "CORES": "2"}

    def cpus(*words):
        return column(
            execute(
                *with_slurm(), "srun", "-N2", "-n4", "--gres=gpu:2", *words, PROBE, env=env
            ).ranks,
            "cpus",
        )

    assert cpus() == [[0], [1]] * 2
    assert cpus(*RUN) == [[1], [0]] * 2
    assert cpus("--cpu-bind=map_cpu:0,1", *RUN) == [[0], [1]] * 2


def test_scenario_13_the_mpi_launchers_rank_beats_slurms(here, mpi, mpi_probe):
    here.add_nvidias(4)
    allocation = [*with_slurm(), "salloc", "-N2", "--ntasks-per-node=2", "--gres=gpu:4"]
    flags = ["--bind-to", "none", "--mca", "if_base_retain_loopback", "1"] * (mpi == "openmpi")
    ranks = execute(
        *allocation, *mpiexec(mpi, *flags, "-n", 4), *RUN, mpi_probe(mpi), env=here.env
    ).ranks
    assert column(ranks, "seat") == ["0/2", "1/2"] * 2
    assert column(ranks, "gpus") == [here.pci(0, 1), here.pci(2, 3)] * 2
