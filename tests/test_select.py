"""These tests check gpuseat/select.h, with and without libgpuseat on the loader's path."""

import itertools
import re
import shutil

import pytest
from support.launch import has_namespaces, mpiexec, program, with_slurm
from support.node import Node, rank_of, slurm_task
from support.program import (
    BUILD,
    DATA,
    GPUSEAT,
    SANITIZE,
    SOURCE,
    STANDINS,
    compile_with,
    execute,
    need,
)

HEADER = SOURCE / "include/gpuseat/select.h"
PROGRAM = SOURCE / "tests/programs/select.c"
INCLUDE = f"-I{SOURCE}/include"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wcast-qual", "-Werror"]
RUN = [GPUSEAT, "run", "--bind", "none"]
TORCHRUN = {"LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "2", "RANK": "1", "WORLD_SIZE": "2"}


def library_launchers():
    """Returns each row of the library's table of launchers, as the words of each of its members."""
    source = (SOURCE / "src/launcher/launchers.cpp").read_text()
    rows = source.partition("launcher_table{")[2].split("{.name = ")[1:]
    return {
        row.split('"')[1]: {
            member: re.findall(r"[\w.:-]+", value)
            for member, value in re.findall(r"\.(\w+) = (\{[^}]*\}|[\w:]+)", row)
        }
        for row in rows
    }


LAUNCHERS = library_launchers()


def rank_under(name, rank, size=8):
    """Returns the variables that the library's table lists for a rank of the launcher `name`."""
    row = LAUNCHERS[name]
    values = {"identified_by": rank, "job": 7, "rank": rank, "local_rank": rank, "local_size": size}
    return {each: str(value) for member, value in values.items() for each in row.get(member, [])}


def variables(text):
    return dict(pair.split("=") for pair in text.split())


def installed(node):
    """Returns the node's variables, with libgpuseat on the loader's path."""
    return node.env | {"LD_LIBRARY_PATH": f"{STANDINS}:{BUILD}/lib"}


def devices(*command, env):
    """Runs a command or a job, and returns the devices that it printed, in ascending order."""
    done = execute(*command, env=env)
    assert done.status == 0, done.err
    return sorted(map(int, done.out.split()))


def librarys_local_rank(node, *under, env):
    seat = execute(*under, *RUN, "env", env=node.env | env).env["GPUSEAT_SEAT"]
    return int(seat.partition("/")[0])


@pytest.fixture(scope="session")
def select(tmp_path_factory):
    """Returns the test program, built from a copy of the header with no other file beside it."""
    folder = tmp_path_factory.mktemp("select")
    (folder / "gpuseat").mkdir()
    shutil.copy(HEADER, folder / "gpuseat")
    compile_with("cc", "-std=c99", *SANITIZE, f"-I{folder}", PROGRAM, "-o", folder / "select")
    return folder / "select"


@pytest.fixture(scope="session")
def alone(select):
    """Returns the test program, which finds no libgpuseat unless a test puts one on its path."""
    loaded = execute(select, 2, env={"LD_DEBUG": "libs"}).err
    need(not re.search("calling init: .*libgpuseat", loaded), "a machine without libgpuseat")
    return select


def test_the_header_is_short():
    assert len(HEADER.read_text().splitlines()) < 300


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-std=c99 -O2 -Wstrict-prototypes -Wformat=2"),
        ("gcc", "-x c++ -std=c++11 -Wold-style-cast"),
        ("clang-19", "-std=c99 -Wstrict-prototypes"),
        ("clang-19", "-x c++ -std=c++11 -Wold-style-cast"),
        ("x86_64-w64-mingw32-gcc", "-std=c99"),
    ],
)
def test_it_builds_without_warnings_or_linker_flags(compiler, flags, tmp_path):
    compile_with(
        program(compiler), *flags.split(), *WARNINGS, INCLUDE, PROGRAM, "-o", tmp_path / "a"
    )


def test_it_compiles_as_cuda(tmp_path):
    flags = ["-x", "cu", "-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror", "-c"]
    compile_with(program("nvcc"), *flags, INCLUDE, PROGRAM, "-o", tmp_path / "select.o")


def test_several_files_may_include_it_before_or_after_the_librarys_header(tmp_path):
    for name, headers in [("before.c", "select gpuseat"), ("after.cpp", "gpuseat select select")]:
        lines = [f"#include <gpuseat/{each}.h>\n" for each in headers.split()]
        (tmp_path / name).write_text("".join(lines))
    sources = [PROGRAM, tmp_path / "before.c", tmp_path / "after.cpp"]
    compile_with("cc", *WARNINGS, INCLUDE, *sources, "-o", tmp_path / "select")
    assert devices(tmp_path / "select", 4, env={"LOCAL_RANK": "6"}) == [2]


def test_only_the_programs_own_call_of_dlsym_needs_libdl(tmp_path):
    def references(*flags):
        compile_with("cc", "-c", INCLUDE, *flags, PROGRAM, "-o", tmp_path / "select.o")
        return re.findall(r"\w dl\w+", execute("nm", tmp_path / "select.o").out)

    (tmp_path / "own.h").write_text('#include <dlfcn.h>\nvoid* f(void) { return dlsym(0, "f"); }\n')
    assert references() == ["w dlsym"]
    assert references("-include", tmp_path / "own.h") == ["U dlsym"]


def test_a_static_program_links_silently_and_uses_the_launcher(eight, tmp_path):
    static = tmp_path / "static"
    compile_with("cc", "-static", "-Wl,--fatal-warnings", INCLUDE, PROGRAM, "-o", static)
    env = installed(eight) | slurm_task(1, 2, SLURM_GPUS_ON_NODE="8")
    assert devices(static, 8, env=env) == [1]
    assert devices(*RUN, "--expose", "first", static, 8, env=env) == [0]
    reason = execute(static, "reason", 0, 512, env=env | {"CUDA_VISIBLE_DEVICES": ""})
    assert "CUDA_VISIBLE_DEVICES hides" in reason.out


def test_its_launchers_are_the_librarys(select):
    """If this fails, give select.h the row or the quirk that launchers.cpp has gained."""
    expected = [
        [
            name,
            " ".join(each for each in row["identified_by"] if each not in row["local_rank"]),
            *(" ".join(row.get(key, [])) for key in ["local_rank", "local_size", "job", "daemons"]),
        ]
        for name, row in LAUNCHERS.items()
    ]
    lines = execute(select, "launchers").out.splitlines()
    assert [line.strip().split("|") for line in lines] == expected
    hooks = {hook for row in LAUNCHERS.values() for hook in row.get("confirms", [])}
    assert hooks == {"is_real_pals", "slurm::in_step", "is_distributed"}
    assert [name for name, row in LAUNCHERS.items() if "is_parent" in row] == ["slurm"]


@pytest.mark.parametrize("name", LAUNCHERS)
def test_each_launchers_rank_and_seat_are_found(alone, four, name):
    env = four.env | rank_under(name, 6)
    assert devices(alone, 4, env=env) == [2]
    assert devices(*RUN, "--expose", "first", alone, 4, env=env) == [0]


def test_of_two_launchers_it_follows_the_one_that_the_library_follows(alone, four):
    for one, other in itertools.combinations(LAUNCHERS, 2):
        env = rank_under(one, 1) | rank_under(other, 2)
        assert devices(alone, 8, env=env) == [librarys_local_rank(four, env=env)], (one, other)


@pytest.mark.parametrize("path", sorted(DATA.glob("launchers/*.env")), ids=lambda path: path.stem)
def test_environments_captured_under_real_launchers(alone, four, path):
    lines = path.read_text().splitlines()
    env = dict(line.split("=", 1) for line in lines if "=" in line and line[0] != "#")
    assert devices(alone, 8, env=env) == [librarys_local_rank(four, env=env)]


@pytest.mark.parametrize(
    ("given", "device"),
    [
        ("", 0),
        ("SLURM_LOCALID=3", 0),
        ("SLURM_LOCALID=3 SLURM_STEP_ID=4294967290", 0),
        ("SLURM_LOCALID=3 SLURM_STEP_ID=-6", 0),
        ("SLURM_LOCALID=3 SLURM_STEP_TASKS_PER_NODE=4", 3),
        ("SLURM_LOCALID=3 SLURM_STEPID=0 SLURM_PROCID=9 PALS_RANKID=9 PALS_LOCAL_RANKID=1", 3),
        ("LOCAL_RANK=-1", 0),
        ("LOCAL_RANK=2x", 0),
        ("LOCAL_RANK=99999999999999999999", 0),
        ("OMPI_COMM_WORLD_LOCAL_RANK= MPI_LOCALRANKID=2", 2),
        # Under an unknown launcher, the job's rank is used.
        ("PMI_RANK=7", 3),
        ("RANK=5 WORLD_SIZE=8", 1),
        ("RANK=5", 0),
        # A seat has no owner if it comes from a plan.
        ("GPUSEAT_DEVICE=2", 2),
        ("GPUSEAT_DEVICE=2 GPUSEAT_SEAT=1/2 LOCAL_RANK=1", 2),
        ("GPUSEAT_DEVICE=2 GPUSEAT_SEAT=0/2 LOCAL_RANK=1", 1),
        ("GPUSEAT_DEVICE=2 LOCAL_RANK=1", 1),
        ("GPUSEAT_DEVICE=4 GPUSEAT_SEAT=1/2 LOCAL_RANK=1", 1),
        ("GPUSEAT_DEVICE=-2 GPUSEAT_SEAT=1/2 LOCAL_RANK=1", 1),
        (
            "GPUSEAT_DEVICE=2 GPUSEAT_OWNER=slurm: SLURM_JOB_ID=77 SLURM_STEP_ID=0 SLURM_LOCALID=1",
            1,
        ),
    ],
)
def test_stale_and_malformed_variables(alone, given, device):
    assert devices(alone, 4, env=variables(given)) == [device]


@pytest.mark.parametrize(("count", "device"), [(-1, -1), (0, -1), (1, 0), (2, 1)])
def test_only_a_count_below_one_gives_no_device(alone, count, device):
    assert devices(alone, count, env={"LOCAL_RANK": "3"}) == [device]


def test_under_mpirun(alone, four, mpi):
    job = mpiexec(mpi, "-n", 2, crowded=True)
    # A batch script has Slurm's variables, and some container images set PyTorch's.
    stale = slurm_task(0, 1, SLURM_GPUS_ON_NODE="4", LOCAL_RANK="0", LOCAL_WORLD_SIZE="1")
    del stale["SLURM_JOB_ID"]
    assert devices(*job, alone, 4, env=four.env | stale) == [0, 1]
    assert devices(*job, alone, 4, env=installed(four) | stale) == [0, 2]
    assert devices(*job, *RUN, "--expose", "first", alone, 4, env=four.env | stale) == [0, 0]


def test_the_nearer_of_two_launchers_daemons_wins(alone):
    # Hydra dies of SIGPIPE if the end of a forwarded input reaches it after its ranks have ended.
    job = [*mpiexec("openmpi", "--stdin", "none", "-n", 1), *mpiexec("mpich", "-n", 2)]
    assert devices(*job, "sh", "-c", '"$0" 4; true', alone, env={}) == [0, 1]


def test_srun_beats_the_variables_that_it_passed_on(alone, four):
    job = [*with_slurm(), "srun", "-N1", "-n2", "--gres=gpu:4"]
    assert devices(*job, alone, 4, env=four.env | rank_under("openmpi", 0)) == [0, 1]


def test_a_seat_under_a_job_id_that_is_not_ascii_is_followed(alone, four):
    task = {"FLUX_JOB_ID": "\u0192abc", "FLUX_TASK_LOCAL_ID": "1", "FLUX_TASK_RANK": "1"}
    task["GPUSEAT_FLUX_JOB"] = "id=\u0192abc tasks=4 cores=4 gpus=0-3"
    assert devices(*RUN, "--expose", "first", alone, 4, env=four.env | task) == [0]


def test_a_seat_numbered_by_flags_is_followed(alone, four):
    seat = [*RUN, "--expose", "all", *rank_of(3, 4)]
    assert devices(*seat, alone, 4, env=four.env) == [3]
    assert devices(*seat, alone, 4, env=four.env | slurm_task(1, 4)) == [3]


@pytest.mark.parametrize(
    "inner",
    [TORCHRUN, {"SLURM_STEP_ID": "01"}, {"SLURM_STEP_ID": "1"}],
    ids=["torchrun", "longer step id", "other step"],
)
@pytest.mark.parametrize("library", [False, True])
def test_inner_ranks_do_not_take_the_outer_seats_device(alone, four, inner, library):
    env = (installed(four) if library else four.env) | slurm_task(1, 2, SLURM_GPUS_ON_NODE="4")
    words = [f"{name}={value}" for name, value in inner.items()]
    assert devices(*RUN, alone, 2, env=env) == [0]
    assert devices(*RUN, "env", *words, alone, 2, env=env) == [1]


def test_an_inner_hydra_is_told_from_an_outer_one(alone, four):
    job = mpiexec("mpich", "-n", 2)
    assert devices(*job, *RUN, *job, alone, 2, env=four.env) == [0, 0, 1, 1]


@pytest.mark.parametrize("outer", [["run"], ["run", "--expose", "all"], ["lease", "--gpus", 4]])
def test_ranks_that_start_inside_one_seat_spread_over_the_gpus_that_they_see(alone, four, outer):
    job = [GPUSEAT, *outer, "--", *mpiexec("mpich", "-n", 4), alone, 4]
    assert devices(*job, env=four.env) == devices(*job, env=installed(four)) == [0, 1, 2, 3]


def test_ranks_of_an_unknown_launcher_do_not_share_a_seat(alone, four):
    assert devices(*RUN, "env", "PMI_RANK=3", alone, 4, env=four.env) == [3]


def test_the_library_finds_a_seat_again_after_its_mask_is_removed(select, four):
    env = installed(four) | slurm_task(3, 4)
    assert devices(*RUN, "env", "-u", "CUDA_VISIBLE_DEVICES", select, 4, env=env) == [3]


def test_the_librarys_choice_is_used_only_for_the_same_gpus(select, eight):
    env = installed(eight) | rank_under("openmpi", 1, 2)
    assert devices(select, 8, env=env) == [4]
    assert devices(select, 6, env=env) == [1]
    assert devices(select, 8, env=env | {"GPUSEAT_POLICY": "misspelt"}) == [1]
    assert devices(select, 8, env=env | {"GPUSEAT_GPU_RANKS": "0"}) == [1]


def test_the_library_does_not_guess_between_two_vendors(select, node):
    for number in range(4):
        node.add_amd(0xC0 + number)
    env = installed(node.add_nvidias(4)) | rank_under("openmpi", 1, 2)
    assert devices(select, 4, env=env) == [1]
    assert devices(select, 4, env=env | {"GPUSEAT_VENDOR": "nvidia"}) == [2]


def test_a_library_without_the_calls_is_ignored(select, tmp_path):
    (tmp_path / "empty.c").write_text("int gpuseat_device_count(int* n) { return *n = 4, 0; }")
    compile_with("cc", "-shared", tmp_path / "empty.c", "-o", tmp_path / "libgpuseat.so.0")
    assert devices(select, 4, env={"LD_LIBRARY_PATH": str(tmp_path), "LOCAL_RANK": "3"}) == [3]


def reason(*command, env, version=0, size=1024):
    return execute(*command, "reason", version, size, env=env).out.rstrip("\n")


def test_the_library_gives_the_reason(select, four, tmp_path):
    for node, env in [(Node(tmp_path / "cpu"), {}), (four, {"CUDA_VISIBLE_DEVICES": "9"})]:
        cause = node.cause(env)
        assert (
            reason(select, env=installed(node) | env) == f"{cause['message']} Fix: {cause['fix']}"
        )
    assert "needs CUDA 14.0" in reason(select, env=installed(four), version=14000)


@pytest.mark.parametrize("library", [False, True])
def test_the_reason_of_a_rank_that_was_left_out(select, four, library):
    env = installed(four) if library else four.env
    assert "--gpu-ranks" in reason(*RUN, "--gpu-ranks", 0, *rank_of(1, 2), select, env=env)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("CUDA_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES hides"),
        (
            "CUDA_VISIBLE_DEVICES=-1 SLURMD_NODENAME=n1 SLURM_JOB_GPUS=0",
            "CUDA_VISIBLE_DEVICES hides",
        ),
        ("CUDA_VISIBLE_DEVICES=NoDevFiles SLURMD_NODENAME=n1", "--gres=gpu:1"),
        ("CUDA_VISIBLE_DEVICES=-1 FLUX_JOB_ID=f1", "Submit it with -g1."),
    ],
)
def test_reasons_in_the_variables(alone, given, words):
    assert words in reason(alone, env=variables(given))


@pytest.mark.parametrize(
    ("file", "words"), [("none", "No GPU driver"), ("kfd", "Check the driver")]
)
def test_reasons_in_the_device_files(alone, file, words):
    need(has_namespaces(), "root and namespaces")
    script = f'mount -t tmpfs none /dev && touch /dev/{file} && exec "$@"'
    assert words in reason("unshare", "--mount", "sh", "-c", script, "sh", alone, env={})


def test_a_long_reason_is_cut(select):
    assert reason(select, env={"GPUSEAT_SEAT_NO_GPU": "1"}, size=8) == "gpuseat"
