"""These tests check the comparison that `gpuseat doctor --run --report` adds to its report."""

import time

import pytest
from support.node import EXCLUSIVE
from support.program import STANDINS, need
from support.smi import amd_smi, comparison_of, install_tool, nvidia_smi, rocm_smi, tables_with
from support.terminal import on_terminal

REPORT = ["doctor", "--run", "--report"]
PATHS = ["X NV4 SYS SYS", "NV4 X SYS SYS", "SYS SYS X NV4", "SYS SYS NV4 X"]
AFFINITY = [("0-7,16-23", "0")] * 2 + [("8-15,24-31", "1")] * 2
# The AMD GPUs 0, 1 and 2 form a chain, so the route from 0 to 2 has two hops.
WEIGHTS = [[0, 15, 30, 40], [15, 0, 15, 40], [30, 15, 0, 40], [40, 40, 40, 0]]


@pytest.fixture
def paired(node):
    """Returns a node with a pair of NVLinked GPUs on each of its two sockets."""
    node.add_nvidias(4)
    node.add_nvlinks(0, 1, 4)
    node.add_nvlinks(2, 3, 4)
    return node


@pytest.fixture
def chain(node):
    """Returns a node whose AMD GPUs have the smi indices 2, 1, 0 and 3 in HIP's order."""
    for bus, numa in (0x63, 0), (0x43, 0), (0x23, 0), (0x83, 1):
        node.add_amd(bus, numa)
    node.add_xgmi(0, 1)
    node.add_xgmi(1, 2)
    node.add_xgmi(0, 2, weight=30)
    return node


def tool_of(node, addresses=None, paths=PATHS, affinity=AFFINITY, before=""):
    outputs = nvidia_smi(addresses or sorted(node.pci(0, 1, 2, 3)), paths, affinity)
    return install_tool(node, "nvidia-smi", outputs, before)


def test_everything_agrees_on_a_sound_node(paired):
    said = paired(*REPORT, env=tool_of(paired))
    assert said.status == 0
    assert "\nTotal: 30 agree, 0 differ, 0 not compared.\n" in said.out, said.out
    assert "Output of" not in said.out
    assert "prediction-differs" not in said.out
    tables = comparison_of(said.out)
    assert list(tables) == ["Order", "Indices", "Links", "Affinity", "Peers", "Masks", "Seats"]
    assert [row[2] for row in tables["Masks"]] == ["3,2,1,0", "3", "none", "3", "3,0", "3,2,1,0"]
    seats = ["0,1,2,3", "0,1 2,3", "0 1 2 3", "0 0 1 1 2 2 3 3"]
    assert [row[2] for row in tables["Seats"]] == seats


def test_one_gpu_is_enough(node):
    node.add_nvidia()
    env = install_tool(node, "nvidia-smi", nvidia_smi(node.pci(0), ["X"], AFFINITY[:1]))
    assert "Total: 10 agree, 0 differ, 0 not compared." in node(*REPORT, env=env).out


@pytest.mark.parametrize(
    "words", [["--report"], ["--run"], ["--run", "--report", "--json"], [*REPORT[1:], "/bin/true"]]
)
def test_no_other_form_of_doctor_compares(paired, words):
    said = paired("doctor", *words, env=tool_of(paired, before=f": >{paired.root}/ran"))
    assert "Comparison" not in said.out
    assert not (paired.root / "ran").exists()


def test_each_environment_is_queried_once(paired):
    def starts(*words):
        before = len(paired.started())
        paired(*words, env=tool_of(paired))
        return [name for name, _ in paired.started()[before:]].count("cuda")

    # The queries are the order, the peers, six masks, and six more masks of the fifteen seats.
    assert starts(*REPORT) - starts("doctor", "--run") == 14


def test_masks_and_seats_stay_within_the_grant(paired):
    said = paired(*REPORT, env=tool_of(paired) | {"CUDA_VISIBLE_DEVICES": "2,1"})
    tables = comparison_of(said.out)
    assert "0 differ, 0 not compared." in said.out
    shown = " ".join(row[2] for row in tables["Masks"] + tables["Seats"])
    assert set(shown.replace(",", " ").split()) == {"1", "2", "none"}


def test_a_mask_that_could_leave_the_grant_is_not_tried(node):
    node.add_nvidia(name="NVIDIA T4", model=0x1EB8, speed=1)
    node.add_nvidia(speed=2)
    said = node(*REPORT, env={"CUDA_VISIBLE_DEVICES": node.gpus[0]["uuid"]})
    tables = comparison_of(said.out)
    assert "(not compared: it may select a GPU outside this job)" in tables["Masks"][-1][-1]
    assert "took their order from the runtime" in said.out
    assert tables_with("NO", said.out) == []


def test_another_default_order_is_caught(paired):
    paired.gpus[2]["speed"] = 9
    said = paired(*REPORT, env=tool_of(paired))
    assert tables_with("NO", said.out) == ["Order", "Masks"]
    assert "contradicts gpuseat in 4 rows" in said.out
    assert said.status == 0


def test_seats_on_the_wrong_gpus_are_caught(paired):
    paired.gpus.reverse()
    seats = comparison_of(paired(*REPORT, env=tool_of(paired)).out)["Seats"]
    assert seats[2] == ["NO", "3 2 1 0", "0 1 2 3", "4 ranks"]


def test_a_link_without_peer_access_is_caught(paired):
    paired.gpus[3]["island"] = "other"
    said = paired(*REPORT, env=tool_of(paired))
    assert tables_with("NO", said.out) == ["Peers"]
    assert comparison_of(said.out)["Peers"][3] == ["NO", "links to 2", "access to none", "GPU 3"]


def test_other_indices_are_caught_and_do_not_spoil_the_links(paired):
    env = tool_of(paired, paired.pci(3, 2, 1, 0), affinity=AFFINITY[::-1])
    said = paired(*REPORT, env=env)
    assert tables_with("NO", said.out) == ["Indices"]
    assert "Output of nvidia-smi --query-gpu" in said.out


def test_a_gpu_that_only_one_side_lists_is_caught(paired):
    said = paired(*REPORT, env=tool_of(paired, paired.pci(0), ["X"], AFFINITY[:1]))
    assert [row[0] for row in comparison_of(said.out)["Indices"]] == ["yes", "NO", "NO", "NO"]
    assert [row[0] for row in comparison_of(said.out)["Links"]] == ["--"] * 4
    more = tool_of(paired, [*paired.pci(0, 1, 2, 3), "0000:ff:00.0"], ["X"] * 5, AFFINITY[:1] * 5)
    last = comparison_of(paired(*REPORT, env=more).out)["Indices"][-1]
    assert last == ["NO", "none", "0000:ff:00.0", "GPU 4"]


@pytest.mark.parametrize(
    ("change", "table"),
    [
        ({"paths": ["X NV2 SYS SYS", *PATHS[1:]]}, "Links"),
        ({"paths": ["X NV4 PHB SYS", *PATHS[1:]]}, "Links"),
        ({"affinity": [("0-7", "0"), *AFFINITY[1:]]}, "Affinity"),
        ({"affinity": [("0-7,16-23", "1"), *AFFINITY[1:]]}, "Affinity"),
    ],
)
def test_another_topology_is_caught_and_quoted(paired, change, table):
    said = paired(*REPORT, env=tool_of(paired, **change))
    assert tables_with("NO", said.out) == [table]
    assert "29 agree, 1 differ" in said.out
    assert "Output of nvidia-smi topo -m\n          GPU0    GPU1" in said.out


@pytest.mark.parametrize("cells", [("", ""), ("N/A", "N/A")])
def test_an_affinity_that_the_tool_lacks_is_not_agreement(paired, cells):
    said = paired(*REPORT, env=tool_of(paired, affinity=[cells] * 4))
    assert "26 agree, 0 differ, 4 not compared" in said.out


def test_a_missing_tool_is_not_agreement(paired):
    tables = comparison_of(paired(*REPORT, env={"PATH": str(paired.root)}).out)
    assert tables["Smi"] == [["not compared: nvidia-smi is not on PATH"]]


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        ("echo 'Failed to initialize NVML'; exit 9", "topo -m ended with exit status 9"),
        ("echo 'GPU0 is fine'; exit 0", "topo -m was not understood"),
        ("exec /bin/sleep 100", "topo -m gave no answer within 3 s"),
    ],
)
def test_a_tool_that_fails_is_not_agreement(paired, before, reason):
    began = time.monotonic()
    said = paired(*REPORT, "--deadline", 1, env=tool_of(paired, before=before))
    assert time.monotonic() - began < 30
    assert tables_with("not compared", said.out) == ["Indices", "Links", "Affinity"]
    assert reason in comparison_of(said.out)["Links"][0][0]
    assert ("Output of nvidia-smi topo -m" in said.out) == ("echo" in before)


def test_the_tools_text_is_escaped(paired):
    paths = ["X \x1b]0;title\x07\udcff SYS SYS", *PATHS[1:]]
    said = paired(*REPORT, env=tool_of(paired, paths=paths))
    assert tables_with("NO", said.out) == ["Links"]
    assert not set(said.out) & {"\x1b", "\x07"}


def test_a_runtime_that_starts_to_hang_is_waited_for_once(paired):
    hang = f"/bin/sed -i '1s/$/\\tcuda=hang/' {paired.root}/standin.tsv"
    began = time.monotonic()
    said = paired(*REPORT, "--deadline", 1, env=tool_of(paired, before=hang))
    assert time.monotonic() - began < 20
    assert tables_with("yes", said.out) == ["Indices", "Links", "Affinity"]
    assert comparison_of(said.out)["Order"] == [["not compared: no answer within 3 s"]]


def test_a_node_without_gpus_compares_nothing(node):
    said = node(*REPORT)
    assert (said.status, "Total: 0 agree, 0 differ, 2 not compared." in said.out) == (1, True)


def test_a_plan_that_is_refused_is_not_compared(node):
    node.add_nvidia(compute_mode=EXCLUSIVE)
    seats = comparison_of(node(*REPORT).out)["Seats"]
    assert [row[0] for row in seats] == ["yes", "--"]


def test_mig_slices_are_told_apart(node):
    node.add_slices(node.add_nvidia(), [0, 1])
    env = install_tool(node, "nvidia-smi", nvidia_smi(node.pci(0), ["X"], AFFINITY[:1]))
    said = node(*REPORT, env=env)
    assert ["yes", "0.0 0.1", "0.0 0.1", "2 ranks"] in comparison_of(said.out)["Seats"]
    assert tables_with("NO", said.out) == []


def test_a_terminal_shows_progress(paired):
    text = on_terminal(*REPORT, env=paired.env | tool_of(paired) | {"TERM": "xterm"})
    assert "Running nvidia-smi..." in text
    assert "Comparing with CUDA, query 2..." in text


@pytest.mark.parametrize(("name", "outputs"), [("rocm-smi", rocm_smi), ("amd-smi", amd_smi)])
def test_amds_tools_are_read(chain, name, outputs):
    def differing(addresses=None, weights=WEIGHTS, numa=(0, 0, 0, 1)):
        printed = outputs(addresses or chain.pci(2, 1, 0, 3), weights, numa)
        report = chain(*REPORT, env=install_tool(chain, name, printed)).out
        tables = comparison_of(report)
        assert [len(tables[key]) for key in ["Indices", "Links", "Affinity"]] == [4, 4, 4]
        assert not {"Indices", "Links", "Affinity"} & set(tables_with("--", report))
        # The stand-in for HIP knows only indices in ROCR_VISIBLE_DEVICES.
        return [key for key in tables_with("NO", report) if key != "Masks"]

    assert differing() == []
    assert differing(chain.pci(0, 1, 2, 3)) == ["Indices"]
    assert differing(weights=[[0, 15, 15, 40], *WEIGHTS[1:]]) == ["Links"]
    assert differing(weights=[[0, 40, 30, 40], *WEIGHTS[1:]]) == ["Links"]
    assert differing(numa=(0, 0, 1, 1)) == ["Affinity"]


def test_a_hip_that_ignores_its_own_layer_is_caught(chain):
    masks = comparison_of(chain(*REPORT).out)["Masks"]
    assert masks[0][:3] == ["yes", "3,0,1,2", "3,0,1,2"]
    assert [row[:3] for row in masks[-2:]] == [["NO", "0,3", "3,0,1,2"], ["NO", "2", "3,0,1,2"]]


def test_intel_says_what_it_left_out(node):
    need((STANDINS / "liblevel_zero.so").exists(), "the Level Zero loader and its headers")
    for number in range(2):
        node.add_intel(0x29 + 0x40 * number, number)
    said = node(*REPORT)
    assert tables_with("yes", said.out) == ["Order", "Masks", "Seats"]
    assert "0 differ, 2 not compared" in said.out, said.out
    assert "can't read the output of xpu-smi" in said.out


def test_another_vendors_gpus_are_named_as_left_out(paired):
    paired.add_amd(0xC1)
    tables = comparison_of(paired(*REPORT).out)
    assert tables["AMD"] == [["not compared: run again with --vendor amd"]]
