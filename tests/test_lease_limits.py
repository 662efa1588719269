"""These tests hold leases at the limits of processes, files and descriptors, and in containers."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from support.leases import (
    Jobs,
    as_user,
    end_uses,
    eventually,
    gpus_of,
    keepers,
    socket_of,
    use,
)
from support.node import Node
from support.program import BUILD, SANITIZE, column, execute, need

# A user of its own has no other processes that count toward its limit.
LONE_USER = as_user(40_000 + os.getpid() % 20_000)
FILL_PROCESSES = """
$| = 1;
while (defined(my $pid = fork)) { if (!$pid) { sleep 600; exit } }
print "full\\n"; sleep 600
"""
WAIT_FOR_CHILDREN = "fork or exit; $count++ while wait > 0; print $count; exit 7"
AS_SUBREAPER = [
    sys.executable,
    "-c",
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1); os.execv(sys.argv[1], sys.argv[1:])",
]


@pytest.fixture
def shared():
    """Returns a starter of leases on a node of one GPU that other users can use."""
    need(os.geteuid() == 0, "root, to be a second user")
    need(not SANITIZE, "a build without ASan, whose leak check needs a process of its own")
    with tempfile.TemporaryDirectory() as folder, Jobs(Node(folder).add_nvidias(1)) as jobs:
        jobs.open_to_all(with_driver=True)
        yield jobs


@pytest.fixture
def first_process():
    """Returns a command prefix under which a program is the first process of a PID namespace."""
    words = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    need(execute(*words, "true").status == 0, "root and namespaces")
    return words


def test_scenario_106_the_program_fills_its_process_limit(shared):
    under = [*LONE_USER, "prlimit", "--nproc=12"]
    job = shared.start("--time", 3, "perl", "-e", FILL_PROCESSES, under=under)
    assert job.stdout.readline() == "full\n"
    assert "time is up in" in job.stderr.readline()
    assert not shared.is_free() or job.poll() is not None
    assert job.wait(timeout=20) == -signal.SIGTERM
    assert shared.is_free(wait=10)


@pytest.mark.parametrize("error", ["at its size limit", "closed", "a pipe with no reader"])
def test_scenario_106_the_limit_holds_whatever_standard_error_is(one, tmp_path, error):
    log = tmp_path / "log"
    log.write_bytes(b"x" * 8192)
    reader, writer = os.pipe()
    os.close(reader)
    with log.open("a") as full:
        options = {
            "at its size limit": {"stderr": full, "under": ["prlimit", "--fsize=8192"]},
            "closed": {"under": ["sh", "-c", 'exec "$@" 2>&-', "-"]},
            "a pipe with no reader": {"stderr": writer},
        }[error]
        # With no NVML, the lease also prints a note before its program starts.
        job, _ = one.hold("--time", 1, env={"LD_LIBRARY_PATH": ""}, **options)
    os.close(writer)
    assert job.wait(timeout=20) == -signal.SIGTERM


def test_a_keeper_that_holds_a_lease_has_no_thread_and_starts_no_process(one):
    job, _ = one.hold("--time", 1, under=["sh", "-c", 'trap "" TERM; exec "$@"', "-"])
    (keeper,) = keepers(one.node)
    children = Path(f"/proc/{keeper}/task/{keeper}/children")
    before = children.read_text()
    assert "time is up in" in job.stderr.readline()
    assert "time is up." in job.stderr.readline()
    assert (os.listdir(f"/proc/{keeper}/task"), children.read_text()) == ([str(keeper)], before)


# Under ASan a gpuseat process takes about 47 MB, so 600 waiters would fill a machine's memory.
LARGEST_CROWD = 100 if SANITIZE else 600


@pytest.mark.crowd
@pytest.mark.parametrize(("count", "descriptors"), [(LARGEST_CROWD, 1024), (70, 64), (70, 20)])
def test_scenario_107_the_outer_lease_outlasts_all_its_inner_ones(
    one, tmp_path, count, descriptors
):
    # The first inner lease keeps the GPU until the test lets it go, so all the others queue.
    gate, log = tmp_path / "gate", tmp_path / "log"
    os.mkfifo(gate)
    inner = f"{one.program} lease --bind none --deadline 120"
    script = f"""
        {inner} sh -c 'echo > {gate}; cat {gate}' &
        read line < {gate}
        for job in $(seq {count - 1}); do {inner} echo ran >> {log} 2>> {log} & done
        until [ "$(grep -c waiting {log})" = {count - 1} ]; do sleep 0.2; done"""
    under = ["prlimit", f"--nofile={descriptors}"]
    outer = one.start("sh", "-c", script, under=under, stdout=None, stderr=None)
    try:
        assert outer.wait(timeout=300) == 0
        for _ in range(3):
            assert column(one.who()["gpus"][0]["users"], "pid") == [outer.pid]
        assert not one.is_free()
        gate.write_text("")
        after = one.start("grep", "-cx", "ran", log)
        assert after.communicate(timeout=300)[0] == f"{count - 1}\n"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(outer.pid, signal.SIGKILL)


@pytest.mark.parametrize("part", ["/gpu/", "/held/"])
@pytest.mark.parametrize("byte", [b"x", b"\n"])
def test_scenario_108_a_client_that_floods_is_dropped(one, part, byte):
    job, _ = one.hold()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(socket_of(keepers(one.node)[0], part))
        with pytest.raises(ConnectionError):
            client.sendall(byte * (33 << 20))
    assert not one.is_free()
    job.kill()
    assert one.is_free(wait=10)


def test_idle_clients_keep_nobody_from_an_answer_or_the_limit(one):
    job, _ = one.hold("--time", 4, "--note", "mine", under=["prlimit", "--nofile=32"])
    address = socket_of(keepers(one.node)[0], "/gpu/")
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(address)
        assert b'"mine"' in client.recv(4096)
        assert job.wait(timeout=20) == -signal.SIGTERM


def test_a_limit_on_descriptors_that_is_too_low_is_an_error(jobs):
    job = jobs.start("--gpus", 8, "true", under=["prlimit", "--nofile=16"])
    assert (job.wait(), "ulimit -n" in job.stderr.read()) == (125, True)
    assert jobs.is_free("--gpus", 8)


@pytest.mark.parametrize("role", ["first process", "subreaper"])
def test_scenario_109_a_program_waits_for_only_its_own_children(one, request, role):
    under = AS_SUBREAPER if role == "subreaper" else request.getfixturevalue("first_process")
    job = one.start("perl", "-e", WAIT_FOR_CHILDREN, under=under)
    assert (job.communicate(timeout=20)[0], job.returncode) == ("1", 7)


def test_a_subreaper_stays_one(one):
    check = "import ctypes as c; v = c.c_int(); c.CDLL(None).prctl(37, c.byref(v)); print(v.value)"
    assert one.start(sys.executable, "-c", check, under=AS_SUBREAPER).communicate()[0] == "1\n"


def test_scenario_109_the_limit_ends_a_first_process(one, first_process):
    job = one.start("--time", 0.5, "sleep", 600, under=first_process)
    assert job.wait(timeout=20) == 128 + signal.SIGTERM


def test_scenario_109_who_shows_the_pid_that_its_reader_sees(one, first_process):
    job, _ = one.hold(under=first_process)

    def child_named(parent, name):
        children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
        return next(
            (int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == name), 0
        )

    supervisor = child_named(job.pid, "gpuseat\n")
    program = eventually(lambda: child_named(supervisor, "sleep\n"))
    use(one.node, program, 3)
    (user,) = one.who()["gpus"][0]["users"]
    assert (user["pid"], user["command"], user["memory_bytes"]) == (program, "sleep 600", 3 << 30)
    end_uses(one.node)
    # A reader in another container can't see the job at all.
    (user,) = execute(*first_process, one.program, "who", "--json", env=one.env).gpus[0]["users"]
    assert (user["pid"], user["leased"], user["program"]) == (None, True, "sh")
    # `docker stop` signals the first process.
    os.kill(supervisor, signal.SIGTERM)
    assert job.wait(timeout=20) == 128 + signal.SIGTERM


def test_the_library_works_as_a_first_process(one, first_process):
    done = execute(*first_process, BUILD / "bin/lease_test", env=one.env)
    assert (done.status, done.out.split()[:2]) == (0, ["0", "wait-over"])


@pytest.mark.parametrize("outer_goes_on", ["exit", "exec sleep 600"])
@pytest.mark.parametrize("depth", [1, 2])
def test_scenario_110_the_outer_limit_ends_an_inner_job(one, outer_goes_on, depth):
    inner = f"{one.program} lease " * depth + "sh -c 'echo $$; exec sleep 600'"
    script = f"({inner} &) | head -n 1; {outer_goes_on}"
    outer = one.start("--time", 2, "sh", "-c", script)
    pid = int(outer.stdout.readline())
    assert "encloses this one is up" in outer.communicate(timeout=20)[1]
    assert one.is_free(wait=10)
    with contextlib.suppress(FileNotFoundError):
        assert "zombie" in Path(f"/proc/{pid}/status").read_text()


def test_an_inner_job_gets_the_outer_limits_signal_only_once(one):
    count = "$SIG{TERM} = sub { $n++ }; sleep 600; select undef, undef, undef, 0.7; print $n"
    job = one.start("--time", 2, one.program, "lease", "perl", "-e", count)
    out, err = job.communicate(timeout=20)
    assert (out, err.count("is up.")) == ("1", 1)


def test_scenario_110_a_waiter_that_cant_start_a_process_tries_again(shared):
    holder, _ = shared.hold()
    before = set(keepers(shared.node))
    waiter = shared.queue(under=LONE_USER)
    (keeper,) = set(keepers(shared.node)) - before
    limit = [*LONE_USER, "prlimit", f"--pid={keeper}"]
    assert execute(*limit, "--nproc=1:").status == 0
    holder.kill()
    assert "can't be started" in waiter.stderr.readline()
    assert execute(*limit, "--nproc=100:").status == 0
    assert gpus_of(waiter) == "0"


def test_a_lease_outlasts_a_shortage_of_processes_at_its_start(shared):
    crowd = [subprocess.Popen([*LONE_USER, "sleep", "600"]) for _ in range(7)]
    try:
        eventually(lambda: all(os.stat(f"/proc/{each.pid}").st_uid != 0 for each in crowd))
        job = shared.ask(under=[*LONE_USER, "prlimit", "--nproc=8"])
        time.sleep(0.5)
    finally:
        for each in crowd:
            each.kill()
            each.wait()
    assert gpus_of(job) == "0"


def test_an_inner_lease_does_not_wait_for_an_outer_one_that_is_silent(one):
    outer = one.start(
        "sh", "-c", f"echo; read go; {one.program} lease --deadline 1 true", stdin=subprocess.PIPE
    )
    outer.stdout.readline()
    (keeper,) = keepers(one.node)
    os.kill(keeper, signal.SIGSTOP)
    try:
        assert "does not answer" in outer.communicate("\n", timeout=20)[1]
    finally:
        os.kill(keeper, signal.SIGCONT)


def test_a_waiter_with_few_descriptors_waits_for_many_sharers(one):
    holders = [one.hold("--memory", "2G")[0] for _ in range(30)]
    waiter = one.queue("--memory", "22G", under=["prlimit", "--nofile=24"])
    holders[-1].kill()
    assert gpus_of(waiter) == "0"
