"""These tests run gpuseat's list, count and snapshot commands on simulated NVIDIA nodes.

They use the real code that loads the GPU libraries and discovers the GPUs.
"""

import json
import shutil

import pytest
from support.node import PROHIBITED, Node, barred
from support.program import DATA, OBEYING_MODES, column, cpu_set, execute, gpuseat, need
from support.tree import regular_cpus

CUDA_ANSWERS = [json.loads(line) for line in (DATA / "cuda-answers.jsonl").read_text().splitlines()]


def test_each_row_joins_every_name_of_a_gpu(node):
    for number in range(8):
        node.add_nvidia(number // 4, minor=7 - number)
    node.add_nic("mlx5_0", 0x11, 0)
    node.add_nic("mlx5_1", 0xF1, 1)
    listed = node("list", "--json")
    for key in ["pci", "uuid", "serial", "name"]:
        assert column(listed.gpus, key) == [gpu[key] for gpu in node.gpus]
    assert column(listed.gpus, "ordinal") == column(listed.gpus, "index") == list(range(8))
    assert column(listed.gpus, "numa") == [0] * 4 + [1] * 4
    assert column(listed.gpus, "nic") == ["mlx5_0"] * 4 + ["mlx5_1"] * 4
    assert cpu_set(column(listed.gpus, "near_cpus")[7]) == set(node.numa[1])
    assert (listed.status, listed.codes) == (0, [])


def test_scenario_7_the_count_is_what_the_mask_leaves(eight):
    env = {"CUDA_VISIBLE_DEVICES": "2,5"}
    assert eight("count", env=env).out == "2\n"
    assert eight("count", "--all", env=env).out == "8\n"
    listed = eight("list", "--json", env=env)
    second = listed.json["gpus"][column(listed.gpus, "ordinal").index(1)]
    assert (second["index"], second["serial"]) == (5, eight.gpus[5]["serial"])
    assert column(listed.gpus, "hidden_by").count("CUDA_VISIBLE_DEVICES") == 6


def test_predictions_equal_what_the_real_driver_answered():
    statuses = {0: "ok", 100: "no_device", 101: "broken"}
    for answer in CUDA_ANSWERS:
        said = gpuseat("count", "--json", "--machine", DATA / "one-gpu.xml", env=answer["env"]).json
        assert (said["status"], said["count"]) == (statuses[answer["status"]], answer["count"]), (
            answer
        )


def test_count_loads_no_library_where_prediction_is_certain(eight):
    said = eight("count", "--json").json
    assert (said["count"], said["source"], said["certain"]) == (8, "predicted", True)
    assert eight.started() == []


def test_mixed_models_are_asked_unless_forbidden(node):
    node.add_nvidia(name="NVIDIA T400", model=0x1FB2, speed=1)
    node.add_nvidia(speed=9)
    asked = node("list", "--json")
    assert column(asked.gpus, "ordinal") == [1, 0]
    assert asked.json["runtimes"]["cuda"]["source"] == "asked"
    guessed = node("list", "--json", "--ask", "never")
    assert guessed.json["runtimes"]["cuda"]["certain"] is False
    assert "prediction-uncertain" in guessed.codes
    ordered = node("list", "--json", env={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    assert (column(ordered.gpus, "ordinal"), ordered.codes) == ([0, 1], [])


def test_a_gpu_denied_by_permissions_hides_no_other(eight):
    (eight.root / "dev/nvidia2").chmod(0)
    listed = eight("list", "--json", "--ask", "always", under=OBEYING_MODES)
    assert (
        column(listed.gpus, "ordinal")
        == column(listed.gpus, "index")
        == [0, 1, None, 2, 3, 4, 5, 6]
    )
    assert listed.json["gpus"][2]["hidden_by"] == "permissions of /dev/nvidia2"
    assert listed.json["gpus"][3]["serial"] == eight.gpus[3]["serial"]
    assert listed.codes == ["device-file-denied"]


def test_an_id_is_the_same_under_a_cgroup(eight):
    confined = eight("list", "--json", env=barred(*(f"nvidia{minor}" for minor in range(7))))
    assert column(confined.gpus, "id") == column(eight("list", "--json").gpus, "id")
    assert column(confined.gpus, "index") == [None] * 7 + [0]


def test_nvml_supplies_a_missing_uuid(node):
    gpu = node.add_nvidia(listed_uuid=False)
    assert column(node("list", "--json").gpus, "uuid") == [gpu["uuid"]]
    assert node("count", env={"CUDA_VISIBLE_DEVICES": gpu["uuid"][:10]}).out == "1\n"


def test_an_unreadable_entry_hides_no_other_gpu(eight):
    eight.write(f"proc/driver/nvidia/gpus/{eight.gpus[3]['pci']}", information="garbage")
    listed = eight("list", "--json", "--ask", "never")
    assert column(listed.gpus, "serial")[4:] == [gpu["serial"] for gpu in eight.gpus[4:]]


def test_a_prohibited_gpu_is_named(node):
    node.add_nvidia(compute_mode=PROHIBITED)
    assert "--compute-mode=DEFAULT" in node("list", "--json").finding("gpu-prohibited")["fix"]


def test_wsl_has_no_kernel_files_so_the_driver_is_asked(node):
    gpu = node.add_nvidia()
    shutil.rmtree(node.root / "proc/driver")
    shutil.rmtree(node.root / "sys/bus")
    node.write("dev", dxg="")
    node.write("usr/lib/wsl/lib", **{"libcuda.so.1": ""})
    listed = node("list", "--json")
    assert (column(listed.gpus, "uuid"), column(listed.gpus, "ordinal")) == ([gpu["uuid"]], [0])
    assert listed.json["runtimes"]["cuda"]["source"] == "asked"


def test_a_broken_runtime_is_an_error_and_not_zero(eight):
    env = {"CUDA_VISIBLE_DEVICES": "0,0"}
    counted = eight("count", env=env)
    assert (counted.status, counted.out) == (2, "")
    assert eight("list", env=env).status == 1


@pytest.mark.parametrize("ranks", [1, 3, 8, 20])
def test_a_snapshot_gives_the_same_plan(eight, tmp_path, ranks):
    eight.add_nic("mlx5_0", 0x11, 0)
    file = tmp_path / "node.xml"
    file.write_text(eight("snapshot").out)
    assert (
        gpuseat("plan", "-n", ranks, "--json", "--machine", file).json
        == eight("plan", "-n", ranks, "--json").json
    )


def test_a_snapshot_opens_in_lstopo_and_keeps_cudas_order(node, tmp_path):
    node.add_nvidia(name="NVIDIA T400", model=0x1FB2, speed=1)
    node.add_nvidia(speed=9)
    file = tmp_path / "node.xml"
    file.write_text(node("snapshot").out)
    assert column(gpuseat("list", "--json", "--machine", file).gpus, "ordinal") == [1, 0]
    shown = execute(need(shutil.which("lstopo-no-graphics"), "lstopo"), "-i", file)
    assert (shown.status, shown.err) == (0, "")
    assert "NVIDIA T400" in shown.out


def test_direct_reads_equal_hwlocs_view(tmp_path):
    node = Node(tmp_path / "node", regular_cpus(packages=2, caches=3, cores=5)).add_nvidias(6)
    file = tmp_path / "lstopo.xml"
    lstopo = need(shutil.which("lstopo-no-graphics"), "lstopo")
    assert (
        execute(
            lstopo,
            file,
            env={
                "HWLOC_FSROOT": str(node.root),
                "HWLOC_COMPONENTS": "linux,stop",
                "HWLOC_PLUGINS_PATH": "",
            },
        ).status
        == 0
    )

    def seats(result):
        return [(seat["cpus"], seat["numa"], seat["env"]) for seat in result.json["seats"]]

    for ranks in [2, 4, 6, 7, 30]:
        assert seats(node("plan", "-n", ranks, "--json")) == seats(
            gpuseat("plan", "-n", ranks, "--json", "--machine", file)
        )
