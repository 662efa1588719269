"""These tests cover `gpuseat plan` and its options.

tests/unit/properties.cpp checks the plan's guarantees on randomly generated machines.
"""

import pytest
from support.node import EXCLUSIVE
from support.program import cpu_set, gpuseat


def plan(ranks, *flags, machine="eight-gpu", env=None):
    return gpuseat(
        "plan", "-n", ranks, "--json", "--machine", f"example:{machine}", *flags, env=env
    )


def variable(result, name="CUDA_VISIBLE_DEVICES"):
    return [seat["env"].get(name) for seat in result.json["seats"]]


@pytest.mark.parametrize(
    ("ranks", "flags", "masks"),
    [
        (4, [], ["0,1", "2,3", "4,5", "6,7"]),
        (16, [], [str(rank // 2) for rank in range(16)]),
        (10, ["--policy", "round-robin"], [str(rank % 8) for rank in range(10)]),
        (2, ["--expose", "first"], ["0,1,2,3,4,5,6,7", "4,5,6,7,0,1,2,3"]),
        (2, ["--expose", "all"], [None, None]),
    ],
)
def test_gpus_follow_the_options(ranks, flags, masks):
    assert variable(plan(ranks, *flags)) == masks


def test_a_fixed_share_leaves_gpus_idle_and_says_so():
    planned = plan(2, "--gpus-per-rank", 3)
    assert [len(seat["gpus"]) for seat in planned.json["seats"]] == [3, 3]
    assert "2 of 8" in planned.finding("idle-gpu")["message"]


def test_cores_follow_the_gpus_where_those_are_out_of_order():
    seats = plan(8, machine="crossed").json["seats"]
    assert [seat["cpus"] for seat in seats[:3]] == ["40-47,104-111", "32-39,96-103", "8-15,72-79"]
    assert [seat["nics"] for seat in seats[:3]] == [["cxi0"], ["cxi0"], ["cxi1"]]


def test_cores_near_or_all():
    env = {"CUDA_VISIBLE_DEVICES": "0,1"}
    near, everything = plan(2, env=env).json, plan(2, "--cores", "all", env=env).json
    assert (near["cores"], near["unused_cores"]) == ("near", 32)
    assert (everything["cores"], everything["unused_cores"]) == ("all", 0)


def test_scenario_19_far_cores_are_kept_and_noted():
    planned = plan(2, "--cpus", "32-35", env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert [cpu_set(seat["cpus"]) for seat in planned.json["seats"]] == [{32, 33}, {34, 35}]
    assert planned.finding("far-cpus")["severity"] == "note"


def test_no_share_fails_rather_than_share():
    refused = plan(9, "--no-share")
    assert (refused.status, refused.codes) == (1, ["shared-gpu"])


def test_exclusive_gpus_are_not_shared(node):
    refused = node.add_nvidias(4, compute_mode=EXCLUSIVE)("plan", "-n", 8, "--json")
    assert (refused.status, refused.codes) == (1, ["exclusive-gpu"])


def test_a_nic_is_exported_on_request_and_never_over_a_value():
    assert variable(plan(4), "UCX_NET_DEVICES") == [None] * 4
    planned = plan(4, "--nic", env={"NCCL_IB_HCA": "mlx5_3"})
    assert variable(planned, "UCX_NET_DEVICES") == [f"mlx5_{number}:1" for number in range(4)]
    assert variable(planned, "NCCL_IB_HCA") == [None] * 4


def test_a_flag_beats_the_sites_default():
    env = {"GPUSEAT_POLICY": "round-robin"}
    assert variable(plan(16, env=env))[1] == "1"
    assert variable(plan(16, "--policy", "block", env=env))[1] == "0"


def test_no_gpu_idles_while_others_are_shared():
    assert variable(plan(2, "--gpus-per-rank", 3, env={"CUDA_VISIBLE_DEVICES": "0,1,2,3"})) == [
        "0,1,2",
        "3,0,1",
    ]


def test_a_plan_says_that_its_count_of_unused_cores_omits_reserved_ones():
    done = gpuseat("plan", "-n", 4, "--machine", "example:eight-gpu", "--reserve-cpus", 0)
    assert "unused, not counting reserved cores." in " ".join(done.out.split())


def test_a_plan_without_binding_says_that_its_cpus_are_not_applied():
    def text(*flags):
        done = gpuseat("plan", "-n", 4, "--machine", "example:eight-gpu", *flags)
        return " ".join(done.out.split())

    assert "Each rank has only cores near its GPUs" in text()
    assert "Each rank has only cores near its GPUs" not in text("--bind", "none")
    assert "each rank keeps the CPUs that its launcher gives it" in text("--bind", "none")
