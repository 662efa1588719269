"""These tests cover the CPU and memory binding of a process that calls the library."""

import pytest
from support.node import Node
from support.program import BUILD, SANITIZE, cpu_set, execute, need

BINDING_TEST = BUILD / "bin/binding_test"
PREFERRED_ON_NODE_0 = "1:1"
BOUND_TO_NODE_0 = "2:1"


@pytest.fixture
def two(tmp_path, cores):
    """Returns a node with two GPUs and two real cores, all in NUMA node 0."""
    return Node(tmp_path / "two", [[[[cpu] for cpu in cores]]]).add_nvidias(2)


def states(node, case, cores):
    """Returns the CPUs and the memory policy that the program has after each of its steps."""
    done = execute("taskset", "-c", ",".join(map(str, cores)), BINDING_TEST, case, env=node.env)
    assert (done.status, done.err) == (0, "")
    return [(cpu_set(cpus), memory) for cpus, memory in map(str.split, done.out.splitlines())]


def test_scenario_104_a_child_forked_during_take_seat_can_take_a_seat(two):
    # With GCC 12's ASan, a child hangs in malloc if another thread was allocating during the fork.
    need(not SANITIZE, "a build without ASan, whose allocator can stay locked after a fork")
    done = execute(BINDING_TEST, "fork", env=two.env)
    assert (done.status, done.out, done.err) == (0, "0\n", "")


@pytest.mark.parametrize("first_to_end", ["oldest", "newest"])
def test_scenario_105_leases_restore_the_binding_in_either_order(two, cores, first_to_end):
    start, first, second, one_left, end = states(two, first_to_end, cores)
    assert [start[0], first[0], second[0]] == [set(cores), {cores[0]}, {cores[1]}]
    assert one_left == (second if first_to_end == "oldest" else first)
    assert end == start
    need(first != ({cores[0]}, start[1]), "a NUMA kernel")
    assert [first[1], second[1]] == [PREFERRED_ON_NODE_0, BOUND_TO_NODE_0]


def test_the_end_of_a_lease_keeps_the_cpus_of_a_later_seat(two, cores):
    start, _, end = states(two, "seat", cores)
    assert end == ({cores[0]}, start[1])


def test_each_thread_gets_its_own_cpus_back(two, cores):
    start, pinned, end = states(two, "thread", cores)
    assert (pinned[0], end) == ({cores[1]}, start)


def test_an_exit_handler_can_call_the_c_library(two):
    done = execute(BINDING_TEST, "exit", env=two.env)
    assert (done.status, done.out, done.err) == (0, "bad-rank\nbad-rank\n", "")
