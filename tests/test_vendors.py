"""These tests cover AMD, Intel, SYCL, MIG and MPS on simulated nodes."""

import pytest
from support.node import EXCLUSIVE, rank_of, slurm_task
from support.program import OBEYING_MODES, PROBE, SOURCE, STANDINS, column, gpuseat, need


def variable(result, name):
    return [seat["env"][name] for seat in result.json["seats"]]


@pytest.fixture
def amd(node):
    for number, bus in enumerate([0xC1, 0xD6, 0x45, 0xD1]):
        node.add_amd(bus, number // 2, serial=f"69220100{number // 2}")
    return node


@pytest.fixture
def intel(node):
    for number in range(2):
        node.add_intel(0x29 + 0x40 * number, number)
    return node


@pytest.fixture
def level_zero(intel):
    need((STANDINS / "liblevel_zero.so").exists(), "the Level Zero loader and its headers")
    return intel


def test_dies_that_share_a_serial_are_separate_gpus(amd):
    listed = amd("list", "--json")
    assert column(listed.gpus, "serial") == ["692201000", "692201000", "692201001", "692201001"]
    assert len(set(column(listed.gpus, "id"))) == 4
    assert column(listed.gpus, "uuid")[0] == "GPU-0000000000abc0c1"
    assert column(listed.gpus, "memory_bytes") == [2**36] * 4


def test_partitions_that_share_an_address_are_separate_seats(node, tmp_path):
    node.add_amd(0x11, 0, partitions=3)
    node.add_amd(0x91, 1, partitions=3)
    listed = node("list", "--json")
    assert column(listed.gpus, "pci") == ["0000:11:00.0"] * 3 + ["0000:91:00.0"] * 3
    assert column(listed.gpus, "partition") == [
        {"kind": "amd", "index": index} for index in [0, 1, 2] * 2
    ]
    planned = node("plan", "-n", 6, "--json")
    assert variable(planned, "ROCR_VISIBLE_DEVICES") == list("012345")
    (tmp_path / "node.xml").write_text(node("snapshot").out)
    assert (
        gpuseat("plan", "-n", 6, "--json", "--machine", tmp_path / "node.xml").json == planned.json
    )


def test_amd_masks_are_written_in_one_layer_and_in_kfds_numbers(amd):
    env = {"ROCR_VISIBLE_DEVICES": "3,2,1", "HIP_VISIBLE_DEVICES": "2,1"}
    planned = amd("plan", "-n", 2, "--json", env=env)
    assert variable(planned, "ROCR_VISIBLE_DEVICES") == ["1", "2"]
    assert (
        variable(planned, "HIP_VISIBLE_DEVICES")
        == variable(planned, "CUDA_VISIBLE_DEVICES")
        == [None, None]
    )


def test_slurms_doubled_mask_is_repaired_under_expose_all_too(amd):
    env = slurm_task(1, 2, ROCR_VISIBLE_DEVICES="2,3", CUDA_VISIBLE_DEVICES="2,3")
    seen = amd("run", "--bind", "none", "--expose", "all", "env", env=env).env
    assert (
        seen["ROCR_VISIBLE_DEVICES"],
        seen.get("CUDA_VISIBLE_DEVICES"),
        seen["GPUSEAT_DEVICE"],
    ) == ("2,3", None, "1")


@pytest.mark.parametrize(
    ("hierarchy", "masks"),
    [
        ("FLAT", ["0", "1", "2", "3"]),
        ("COMBINED", ["0", "1", "2", "3"]),
        ("COMPOSITE", ["0.0", "0.1", "1.0", "1.1"]),
    ],
)
def test_each_rank_gets_a_tile_and_the_real_loader_agrees(level_zero, hierarchy, masks):
    planned = level_zero("plan", "-n", 4, "--json", env={"ZE_FLAT_DEVICE_HIERARCHY": hierarchy})
    assert variable(planned, "ZE_AFFINITY_MASK") == masks
    for seat in planned.json["seats"]:
        asked = level_zero("list", "--json", "--ask", "always", env=seat["env"])
        (shown,) = [gpu for gpu in asked.json["gpus"] if gpu["ordinal"] is not None]
        assert (shown["id"], shown["uuid"]) == (seat["gpus"][0]["id"], seat["gpus"][0]["uuid"])
        assert (asked.json["runtimes"]["level_zero"]["source"], asked.codes) == ("asked", [])


def test_tiles_show_their_cards_serial(level_zero):
    assert (
        column(level_zero("list", "--json").gpus, "serial")
        == ["0x5e71a129"] * 2 + ["0x5e71a169"] * 2
    )


@pytest.mark.parametrize(
    ("name", "masks"),
    [
        ("flat", list("01234567")),
        ("composite", [f"{card}.{tile}" for card in range(4) for tile in range(2)]),
    ],
)
def test_machine_files_of_real_intel_nodes(name, masks):
    file = SOURCE.parent / f"shared/machines/other/pvc-{name}.xml"
    need(file.exists(), "the reference machines")
    assert (
        variable(gpuseat("plan", "-n", 8, "--json", "--machine", file), "ZE_AFFINITY_MASK") == masks
    )


@pytest.mark.parametrize(
    ("mask", "hierarchy", "count"),
    [
        ("", "FLAT", 4),
        ("3,0,3", "FLAT", 2),
        ("0,99,1", "FLAT", 2),
        ("-1", "FLAT", 0),
        ("", "COMPOSITE", 2),
        ("0.1,1", "COMPOSITE", 2),
        ("0.0,0.1", "COMPOSITE", 1),
    ],
)
def test_level_zeros_mask_is_a_set(intel, mask, hierarchy, count):
    assert (
        intel("count", env={"ZE_AFFINITY_MASK": mask, "ZE_FLAT_DEVICE_HIERARCHY": hierarchy}).out
        == f"{count}\n"
    )


def test_expose_first_is_impossible_on_intel(intel):
    refused = intel("plan", "-n", 2, "--expose", "first", "--json")
    assert refused.status == 2
    assert "can't reorder" in refused.finding("bad-usage")["message"]


@pytest.mark.parametrize(
    ("selector", "mask", "count"),
    [
        ("", "", 4),
        ("level_zero:1,3", "", 2),
        ("level_zero:*;opencl:gpu", "", 4),
        ("level_zero:1,3", "0,2", 1),
        ("!level_zero:0;!opencl:*", "", 3),
        ("cuda:*", "", 0),
        ("*:cpu", "", 0),
    ],
)
def test_sycls_selector_works_on_top_of_the_mask(intel, selector, mask, count):
    env = {"ONEAPI_DEVICE_SELECTOR": selector, "ZE_AFFINITY_MASK": mask}
    assert intel("count", "--runtime", "sycl", "--json", env=env).json["count"] == count
    assert intel("list", "--json", env=env).json["runtimes"]["sycl"]["count"] == count


def test_a_selector_without_a_backend_is_broken(intel):
    counted = intel("count", "--runtime", "sycl", "--json", env={"ONEAPI_DEVICE_SELECTOR": "gpu"})
    assert (counted.status, counted.json["status"], counted.codes) == (
        2,
        "broken",
        ["selector-invalid"],
    )


def test_mig_slices_are_seats_named_by_uuid(here):
    slices = here.add_slices(here.add_nvidia(), [0, 2, 5])
    planned = here("plan", "-n", 3, "--json")
    assert variable(planned, "CUDA_VISIBLE_DEVICES") == slices
    assert {seat["gpus"][0]["serial"] for seat in planned.json["seats"]} == {here.gpus[0]["serial"]}
    assert variable(here("plan", "-n", 1, "--json"), "CUDA_VISIBLE_DEVICES") == slices[:1]
    assert here("run", *rank_of(2, 3), "env").env["CUDA_VISIBLE_DEVICES"] == slices[2]
    assert here("run", *rank_of(2, 3), PROBE).json["gpus"] == here.pci(0)


def test_mig_mode_without_a_slice_is_explained(node):
    node.add_nvidia(mig=1)
    assert "nvidia-smi mig -cgi" in node("doctor", "--json").finding("mig-no-slice")["fix"]


def test_under_mps_exclusive_gpus_are_shared_by_uuid(here):
    here.add_nvidias(2, compute_mode=EXCLUSIVE)
    env = {"CUDA_MPS_PIPE_DIRECTORY": "/run/mps"}
    assert here("run", *rank_of(3, 4), "true", env=env).status == 125, (
        "the variable alone is no daemon"
    )
    here.settings["mps"] = 1
    assert (
        here("run", *rank_of(3, 4), "env", env=env).env["CUDA_VISIBLE_DEVICES"]
        == here.gpus[1]["uuid"]
    )


def test_all_vendors_are_listed_and_the_choice_is_noted(amd):
    amd.add_nvidia()
    amd.add_intel(0x29)
    listed = amd("list", "--json")
    assert column(listed.gpus, "vendor") == ["nvidia"] + ["amd"] * 4 + ["intel"] * 2
    assert listed.json["vendor"] == "amd"
    assert "vendor-chosen" in listed.codes
    assert (
        amd("count", "--vendor", "nvidia").out
        == amd("count", env={"GPUSEAT_VENDOR": "nvidia"}).out
        == "1\n"
    )


@pytest.mark.parametrize("fault", ["hang", "crash", 999])
def test_one_vendors_failure_leaves_the_others(level_zero, fault):
    level_zero.add_nvidia()
    level_zero.settings.update(cuda=fault, nvml=fault)
    listed = level_zero("list", "--json", "--ask", "always", "--deadline", 4, under=OBEYING_MODES)
    runtimes = listed.json["runtimes"]
    assert (listed.status, runtimes["cuda"]["status"], runtimes["level_zero"]["count"]) == (
        0,
        "broken",
        4,
    )


def test_few_ranks_spread_over_mig_cards(node):
    cards = [node.add_slices(node.add_nvidia(numa), [0, 1, 2]) for numa in range(2)]
    assert variable(node("plan", "-n", 2, "--json"), "CUDA_VISIBLE_DEVICES") == [
        cards[0][0],
        cards[1][0],
    ]


def test_falling_back_to_another_vendor_is_said(amd):
    amd.add_nvidia()
    amd.settings["cuda"] = 802
    assert (
        "Fabric Manager"
        in amd("count", "--require", 1, "--json").finding("vendor-chosen")["message"]
    )


def test_a_selector_that_would_filter_a_seat_again_is_named(intel):
    for selector, warns in [("level_zero:2,3", True), ("level_zero:*", False)]:
        done = intel(
            "run",
            *rank_of(1, 2),
            "--bind",
            "none",
            "true",
            env={"ONEAPI_DEVICE_SELECTOR": selector},
        )
        assert ("[masks-stacked]" in done.err) == warns


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [
        ("ONEAPI_DEVICE_SELECTOR", "level_zero:9", "mask-empty"),
        ("ONEAPI_DEVICE_SELECTOR", "gpu", "selector-invalid"),
        ("ZE_FLAT_DEVICE_HIERARCHY", "composite", "hierarchy-invalid"),
    ],
)
def test_doctor_reads_intels_other_variables(name, value, code):
    assert gpuseat("doctor", "--json", "--machine", "example:tiled", env={name: value}).codes == [
        code
    ]
