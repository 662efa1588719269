"""These tests check what `gpuseat doctor` reports when variables hide or reorder GPUs."""

import re

import pytest
from support.node import barred, slurm_task
from support.program import gpuseat


def test_scenario_9_a_node_wide_number_inside_a_cgroup(eight):
    env = barred(*(f"nvidia{minor}" for minor in range(7))) | {"CUDA_VISIBLE_DEVICES": "7"}
    assert eight("count", env=env).out == "0\n"
    found = eight.cause(env)
    assert (found["code"], found["fix"]) == ("mask-empty", "export CUDA_VISIBLE_DEVICES=0")
    assert "node-wide number" in found["message"]


@pytest.mark.parametrize("env", [{}, {"CUDA_VISIBLE_DEVICES": "0"}])
def test_scenario_10_a_display_card_comes_first(node, env):
    node.add_nvidia(name="NVIDIA T400", model=0x1FB2, speed=1)
    node.add_nvidia(speed=9)
    found = node("doctor", "--json", env=env).finding("order-mismatch")
    assert "CUDA=nvidia-smi: 0=1, 1=0" in found["message"]
    assert found["fix"] == "export CUDA_DEVICE_ORDER=PCI_BUS_ID"


@pytest.mark.parametrize(
    ("mask", "code", "count", "fault", "fix"),
    [
        ("0-3", "mask-truncated", 1, "-3", "export CUDA_VISIBLE_DEVICES=0,1,2,3"),
        ("0 1", "mask-truncated", 1, " 1", "export CUDA_VISIBLE_DEVICES=0,1"),
        ("2;5", "mask-truncated", 1, ";5", "export CUDA_VISIBLE_DEVICES=2,5"),
        ('"0,1"', "mask-empty", 0, '"0', "export CUDA_VISIBLE_DEVICES=0,1"),
        ("[0, 1]", "mask-empty", 0, "[0", "export CUDA_VISIBLE_DEVICES=0,1"),
        ("cuda:3", "mask-empty", 0, "cuda:3", "export CUDA_VISIBLE_DEVICES=3"),
        ("all", "mask-empty", 0, "all", "unset CUDA_VISIBLE_DEVICES"),
        ("0,1\r", "mask-truncated", 2, "\\r", "export CUDA_VISIBLE_DEVICES=0,1"),
        ("0,9,1", "mask-truncated", 1, "9", "export CUDA_VISIBLE_DEVICES=0,1"),
        ("1,2,1", "mask-duplicate", 0, "1", "export CUDA_VISIBLE_DEVICES=1,2"),
        ("NoDevFiles", "mask-empty", 0, "NoDevFiles", "--gres=gpu:1"),
    ],
)
def test_scenario_11_mistyped_masks(eight, mask, code, count, fault, fix):
    said = eight("doctor", "--json", env={"CUDA_VISIBLE_DEVICES": mask})
    assert (said.codes, said.json["runtimes"]["cuda"]["count"]) == ([code], count)
    found = said.finding(code)
    value, carets = found["evidence"].split("\n")
    assert value[carets.index("^") : carets.rindex("^") + 1] == fault
    assert found["fix"] == fix or (fix.startswith("--") and fix in found["fix"])


@pytest.mark.parametrize(
    ("mask", "meant"),
    [
        ("{bare[1]}", [1]),
        ("0000:2a:00.0", [1]),
        ("{uuid[2]} {uuid[3]}", [2, 3]),
        ("0,{uuid[3]}", [0, 3]),
    ],
)
def test_other_names_of_a_gpu_are_understood(eight, mask, meant):
    uuid = [gpu["uuid"] for gpu in eight.gpus]
    env = {"CUDA_VISIBLE_DEVICES": mask.format(uuid=uuid, bare=[each[4:] for each in uuid])}
    found = eight("doctor", "--json", "--ask", "never", env=env).finding("mask-truncated")
    assert (found["severity"], found["fix"].split("=")[1].split(",")) == (
        "warning",
        [uuid[at] for at in meant],
    )


def test_a_misspelt_order(eight):
    found = eight.cause({"CUDA_DEVICE_ORDER": "pci_bus_id"})
    assert (found["code"], found["fix"]) == ("order-invalid", "export CUDA_DEVICE_ORDER=PCI_BUS_ID")


def test_scenario_15_slurm_fills_both_amd_layers(node):
    node.add_amd(0xC1)
    node.add_amd(0xC6)
    env = slurm_task(ROCR_VISIBLE_DEVICES="1", CUDA_VISIBLE_DEVICES="1")
    assert node("list", "--json", env=env).json["runtimes"]["hip"]["count"] == 0
    found = node("doctor", "--json", "--ask", "never", env=env).finding("masks-stacked")
    assert "ROCR_VISIBLE_DEVICES='1' and CUDA_VISIBLE_DEVICES='1'" in found["message"]
    assert "Flags=amd_gpu_env" in found["fix"]
    seated = node("run", "--bind", "none", "env", env=env)
    assert (seated.env["GPUSEAT_PCI"], seated.env.get("CUDA_VISIBLE_DEVICES")) == (
        "0000:c6:00.0",
        None,
    )
    assert "Slurm meant" in seated.err


def test_scenario_16_both_amd_numbers_in_one_row(node):
    for bus in [0xC1, 0xD6, 0x45, 0xD1]:
        node.add_amd(bus)
    assert re.search(r"^ +1 +3 .* 0000:d6:00\.0", node("list").out, re.MULTILINE)
    found = node("doctor", "--json", "--ask", "never").finding("order-mismatch")
    assert "1=3" in found["message"]
    assert "HIP's numbers" in found["fix"]


def test_scenario_17_the_mask_is_a_mig_uuid(node):
    node.add_nvidia()
    env = {"CUDA_VISIBLE_DEVICES": node.add_slices(node.add_nvidia(), [0, 1])[1]}
    assert node("count", env=env).out == "1\n"
    said = node("doctor", "--json", env=env)
    (shown,) = [gpu for gpu in said.json["gpus"] if gpu["ordinal"] == 0]
    assert (shown["serial"], shown["partition"], said.codes) == (
        node.gpus[1]["serial"],
        {"kind": "mig", "index": 1},
        [],
    )


def test_scenario_18_a_tile_in_the_wrong_spelling():
    said = gpuseat(
        "doctor", "--json", "--machine", "example:tiled", env={"ZE_AFFINITY_MASK": "1.1"}
    )
    found = said.finding("mask-empty")
    assert "the hierarchy is FLAT. Level Zero ignores it" in found["message"]
    assert found["fix"] == "export ZE_AFFINITY_MASK=3"
