"""These tests cover CPU binding for ranks with several threads.

They include CPUs that the launcher or the user chose, thread placement within a rank's CPUs, and
the quality of a placement.
"""

import re
from pathlib import Path

import pytest
from support.launch import mpiexec, program
from support.node import KFD_NODES, Node, rank_of, shaped
from support.program import GPUSEAT, PROBE, SOURCE, column, compile_with, cpu_set, execute, gpuseat
from support.slurm import installed_elsewhere

RUN = [GPUSEAT, "run"]
EIGHT = ["--machine", "example:eight-gpu"]


@pytest.fixture
def falling(tmp_path):
    return shaped(tmp_path / "falling", [3, 2, 1, 0], cores=4)


def big(node):
    return node.env | node.for_hwloc() | node.pretend_cpus()


def plan_cpus(done):
    return [cpu_set(seat["cpus"]) for seat in done.json["seats"]]


def test_scenario_35_pals_binds_in_rising_order(falling):
    def job(*flags):
        for rank in range(4):
            env = {"PALS_RANKID": rank, "PALS_LOCAL_RANKID": rank, "PALS_LOCAL_SIZE": 4}
            env = big(falling) | {name: str(value) for name, value in env.items()}
            yield execute(
                "taskset", "-c", f"{4 * rank}-{4 * rank + 3}", *RUN, *flags, "env", env=env
            )

    log = "".join(done.err for done in job())
    assert (log.count("warning"), log.count("--policy nearest")) == (1, 1)
    mended = [(done.env["CUDA_VISIBLE_DEVICES"], done.err) for done in job("--policy", "nearest")]
    assert mended == [(gpu, "") for gpu in "3210"]


def test_scenario_38_another_program_under_hydra(falling):
    def job(*flags):
        line = [*mpiexec("mpich", "-n", 4), *RUN, *flags, PROBE, ":", "-n", 4, PROBE]
        return execute(*line, env=big(falling))

    fix = re.search(r"\[mpmd\]\n.*fix: Give (.*)\.", job().err)[1]
    done = job(*fix.split())
    assert column(done.ranks[:4], "gpus") == [falling.pci(gpu) for gpu in range(4)]
    assert done.err == ""


def test_lists_that_hydra_made_are_not_divided(falling):
    job = [*mpiexec("mpich", "-n", 2, "-gpus-per-proc", 2), *RUN, PROBE]
    ranks = execute(*job, env=big(falling)).ranks
    assert column(ranks, "gpus") == [falling.pci(0, 1), falling.pci(2, 3)]


@pytest.fixture
def sockets(tmp_path):
    return shaped(tmp_path / "sockets", [0, 0, 1, 1], numa=2)


def mapped(node, mpi, mapping, flags, *program):
    return execute(*mpiexec(mpi, *mapping.split()), *RUN, *flags.split(), *program, env=big(node))


@pytest.mark.parametrize(
    ("mpi_name", "mapping"),
    [
        ("openmpi", "-n 8 --map-by socket:PE=4"),
        ("openmpi", "-n 8 --map-by ppr:4:socket:PE=4"),
        ("mpich", "-n 8 -bind-to numa"),
    ],
)
def test_nearest_is_even(sockets, mpi_name, mapping):
    ranks = mapped(sockets, mpi_name, mapping, "--policy nearest", PROBE).ranks
    assert sorted(column(ranks, "planned")) == sorted(sockets.pci(0, 1, 2, 3) * 2)


def test_ranks_that_crowd_one_socket_are_told_to_rebind(sockets):
    mapping = "-n 4 --map-by ppr:4:node:PE=4"
    for flags in "", "--policy nearest":
        assert "fix: Use --rebind." in mapped(sockets, "openmpi", mapping, flags, "true").err
    assert mapped(sockets, "openmpi", mapping, "--rebind", "true").err == ""


def test_rebind_keeps_as_many_cores_as_pe(tmp_path):
    node = shaped(tmp_path, [3, 1], cores=4)
    ranks = mapped(node, "openmpi", "-n 2 --map-by ppr:2:node:PE=8", "--rebind", PROBE).ranks
    assert [len(cpus) for cpus in column(ranks, "cpus")] == [16, 16]


def test_ranks_that_share_a_socket_pin_no_threads(sockets):
    env = mapped(
        sockets, "openmpi", "-n 4 --map-by ppr:2:socket --bind-to socket", "--omp", "env"
    ).env
    assert (env["OMP_NUM_THREADS"], env.get("OMP_PLACES")) == ("8", None)


def test_a_reserved_core_that_a_rank_must_keep_is_said(sockets):
    mapping = "-n 4 --map-by ppr:2:socket --bind-to core"
    assert "[option-ignored]" in mapped(sockets, "openmpi", mapping, "--reserve-cpus 0", "true").err


def other_mpi(name):
    folder = installed_elsewhere(name)
    root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return folder / "bin/mpiexec", root | {
        "HOME": str(Path.home()),
        "PATH": f"{folder}/bin:/usr/bin:/bin",
    }


@pytest.mark.parametrize(
    ("name", "flags", "variable"),
    [
        ("intelmpi", [], "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"),
        ("intelmpi", [], "I_MPI_PIN_PROCESSOR_LIST"),
        ("openmpi5", [], "PRTE_MCA_hwloc_default_cpu_list"),
        ("openmpi5", ["--prtemca", "hwloc_default_cpu_list", "1"], None),
    ],
)
def test_scenario_39_no_rank_leaves_the_users_cpus(crossed, cores, name, flags, variable):
    launcher, env = other_mpi(name)
    env |= crossed.env
    if variable:
        env[variable] = "0" if "EXCLUDE" in variable else "1"
    (alone,) = execute(launcher, *flags, "-n", 1, PROBE, env=env).ranks
    (seated,) = execute(launcher, *flags, "-n", 1, *RUN, PROBE, env=env).ranks
    assert not set(cores) <= set(alone["cpus"])
    assert seated["cpus"] == alone["cpus"]


@pytest.mark.parametrize("name", ["intelmpi", "openmpi5"])
def test_their_default_binding_is_replaced(crossed, cores, name):
    launcher, env = other_mpi(name)
    crowd = ["--use-hwthread-cpus"] * (name == "openmpi5")
    ranks = execute(launcher, *crowd, "-n", 2, *RUN, PROBE, env=env | crossed.env).ranks
    assert column(ranks, "gpus") == [crossed.pci(0), crossed.pci(1)]
    assert column(ranks, "cpus") == [[cores[1]], [cores[0]]]


def test_a_bare_prterun_never_passes_for_rank_0(four):
    launcher, env = other_mpi("openmpi5")
    prterun = [launcher.with_name("prterun"), "--allow-run-as-root", "--map-by", ":oversubscribe"]
    done = execute(*prterun, "-n", 2, *RUN, "echo", "has started", env=env | four.env)
    assert "[local-rank-unknown]" in done.err
    assert "has started" not in done.out


@pytest.mark.parametrize(
    ("maker", "devices", "wanted"),
    [
        ("15b3", [("hsi0", 2), ("mlx5_0", 3)], {"UCX_NET_DEVICES": "mlx5_0:1"}),
        ("17db", [("hsn0", 2)], {"FI_CXI_DEVICE_NAME": "cxi0", "MPICH_OFI_NIC_POLICY": "GPU"}),
    ],
)
def test_scenario_42_nics_are_named_by_what_they_are(tmp_path, maker, devices, wanted):
    xml = (SOURCE / "tests/data/one-gpu.xml").read_text()
    names = "".join(
        f'<object type="OSDev" gp_index="{91 + at}" name="{name}" osdev_type="{kind}"/>'
        for at, (name, kind) in enumerate(devices)
    )
    nic = (
        f'<object type="PCIDev" gp_index="90" pci_busid="0000:77:00.0" pci_link_speed="0" '
        f'pci_type="0207 [{maker}:0501] [0000:0000] 00">{names}</object>'
    )
    gpu = '<object type="PCIDev"'
    (tmp_path / "node.xml").write_text(xml.replace(gpu, nic + gpu, 1))
    done = gpuseat("plan", "-n", 1, "--nic", "--json", "--machine", tmp_path / "node.xml")
    env = done.json["seats"][0]["env"]
    assert wanted.items() <= env.items()
    assert not any(value.startswith("hs") for value in env.values() if value)


def test_scenario_43_torchrun_workers_on_one_gpu(here):
    here.add_nvidia()
    done = here("run", "true", env={"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "4"})
    assert "warning" in done.err
    assert "NCCL" in done.err


@pytest.mark.parametrize("integrated", [0, 1])
def test_scenario_44_integrated_graphics_are_passed_over(node, integrated):
    node.add_amd(0x03)
    node.add_amd(0x13)
    file = node.root / KFD_NODES / f"{integrated + 1}/properties"
    file.write_text(file.read_text().replace("90010", "100306"))

    def masks(**env):
        seats = node("plan", "-n", 2, "--json", env=env).json["seats"]
        return [seat["env"]["ROCR_VISIBLE_DEVICES"] for seat in seats]

    assert masks() == [str(1 - integrated)] * 2
    assert masks(ROCR_VISIBLE_DEVICES=str(integrated)) == [str(integrated)] * 2


def test_scenario_44_fast_and_slow_cores_are_shared_evenly(tmp_path):
    fast, slow = [[cpu, cpu + 1] for cpu in range(0, 16, 2)], [[cpu] for cpu in range(16, 32)]
    node = Node(tmp_path, [[fast + slow]]).add_nvidias(2)
    node.write("sys/devices/cpu_atom", cpus="16-31")
    shares = plan_cpus(node("plan", "-n", 2, "--json"))
    assert [len({cpu for cpu in share if cpu < 16}) for share in shares] == [8, 8]
    assert list(map(len, shares)) == [16, 16]


def test_scenario_45_a_snapshot_within_a_cpuset_has_the_whole_node(eight, tmp_path):
    eight.write("proc/self", cpuset="/job")
    eight.write("proc", mounts="cgroup /cg cgroup rw,cpuset 0 0")
    eight.write("cg/job", **{"cpuset.cpus": "0-1", "cpuset.mems": "0"})
    (tmp_path / "node.xml").write_text(eight("snapshot").out)
    done = gpuseat("plan", "-n", 8, "--json", "--machine", tmp_path / "node.xml")
    assert done.json["pool"] == "0-31"


@pytest.mark.parametrize("ranks", [1, 2])
def test_openmp_has_one_thread_on_each_core(crossed, cores, tmp_path, ranks):
    built = tmp_path / "openmp"
    source = SOURCE / "tests/programs/openmp.c"
    compile_with(program("cc"), "-fopenmp", "-D_GNU_SOURCE", source, "-o", built)
    seat = [*rank_of(0, ranks), "--omp"]
    cpus = cpu_set(crossed("run", *seat, "env").env["GPUSEAT_SEAT_CPUS"])
    threads = [cpu_set(line) for line in crossed("run", *seat, built).out.split()]
    assert sorted(map(sorted, threads)) == [[cpu] for cpu in sorted(cpus)]
    assert len(threads) == len(cores) // ranks


def test_openmp_leaves_the_users_variables():
    done = gpuseat("plan", "-n", 8, "--omp", "--json", *EIGHT, env={"OMP_NUM_THREADS": "3"})
    env = done.json["seats"][0]["env"]
    assert "OMP_NUM_THREADS" not in env
    assert (env["OMP_PLACES"], env["GPUSEAT_SEAT_CORES"]) == ("cores", "8")


@pytest.mark.parametrize(
    ("flags", "first"),
    [
        ("--smt 1", "0-7"),
        ("--cores-per-rank 2", "0-1,64-65"),
        ("--reserve-cpus 0,8,16,24,32,40,48,56 --smt 1", "1-7"),
        ("--cpus 0xff000000ff", "0-1"),
    ],
)
def test_cores_within_a_seat(flags, first):
    assert plan_cpus(gpuseat("plan", "-n", 8, "--json", *EIGHT, *flags.split()))[0] == cpu_set(
        first
    )


def test_a_plan_shows_ranks_without_a_gpu():
    rows = gpuseat("plan", "-n", 3, "--gpu-ranks", "1-2", *EIGHT).out.splitlines()
    assert re.fullmatch(r" +0  - .* -1", next(row for row in rows if row.startswith("   0")))


def test_a_rank_without_a_gpu_can_nest(four):
    done = four("run", *rank_of(1, 2), "--gpu-ranks", "0", *RUN, "env")
    assert (done.env["CUDA_VISIBLE_DEVICES"], done.err) == ("-1", "")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--gpu-ranks 3-1", "Give local ranks"),
        ("--gpu-ranks 0-8", "from 0 to 7"),
        ("--cores-per-rank 9", "Give at most 8"),
        ("--cores-per-rank 0", "Give 1 or more"),
        ("--smt 4", "Give at most 2"),
        ("--smt two", "whole number"),
        ("--reserve-cpus 0-127", "Reserve fewer"),
        ("--reserve-cpus 500", "0-127"),
        ("--cpus 0xfg", "hex mask"),
    ],
)
def test_one_message_for_what_cant_be_met(flags, said):
    done = gpuseat("plan", "-n", 8, *EIGHT, *flags.split())
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 2)
    assert flags.split()[0] in done.err
    assert said in done.err


@pytest.mark.parametrize(
    "env", [{"ALPS_APP_PE": "3"}, {"AMUDP_WORKER_ARGS": "1,host"}, {"HOROVOD_RANK": "1"}]
)
def test_a_plain_rank_never_passes_for_the_only_one(four, env):
    assert "[local-rank-unknown]" in four("run", "true", env=env).err
