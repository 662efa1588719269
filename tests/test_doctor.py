"""These tests simulate common GPU problems, and check what `gpuseat doctor` reports."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support.node import barred, slurm_task
from support.program import GPUSEAT, OBEYING_MODES, SOURCE, STANDINS, execute, gpuseat, need


def library_in(folder, version):
    folder.mkdir(parents=True)
    shutil.copy(STANDINS / "libcuda.so.1", folder / f"libcuda.so.{version}")
    (folder / "libcuda.so.1").symlink_to(f"libcuda.so.{version}")
    return folder


def test_a_healthy_node_is_brief(eight):
    said = eight("doctor")
    assert (said.status, said.err) == (0, "")
    assert len(said.out.splitlines()) <= 13
    assert "CUDA shows 8 GPUs (asked)" in said.out


def test_scenario_1_a_cpu_node(node):
    counted = node("count")
    assert (counted.status, counted.out) == (0, "0\n")
    assert "No GPU or driver here" in node.cause()["message"]
    found = node.cause(slurm_task(SLURM_JOB_PARTITION="batch"))
    assert found["code"] == "no-driver"
    assert "partition 'batch'" in found["message"]
    assert "--gres=gpu:1" in found["fix"]


@pytest.mark.parametrize(
    ("file", "words", "fix"),
    [("etc/slurm/slurm.conf", "login node", "--gres"), ("dev/dxg", "WSL", "Windows")],
)
def test_other_places_without_a_gpu(node, file, words, fix):
    node.write(Path(file).parent, **{Path(file).name: ""})
    found = node.cause()
    assert words in found["message"]
    assert fix in found["fix"]


@pytest.mark.parametrize(
    ("marker", "fix"),
    [(".dockerenv", "docker run --gpus all"), (".singularity.d", "apptainer exec --nv")],
)
@pytest.mark.parametrize("host_has_gpu", [False, True])
def test_scenario_2_a_container_without_gpus(node, marker, fix, host_has_gpu):
    if host_has_gpu:
        node.add_nvidia()
        shutil.rmtree(node.root / "dev")
    node.write(".", **{marker: ""})
    found = node.cause()
    assert re.search("(none|no GPU) was passed in", found["message"])
    assert fix in found["fix"]


def test_a_container_with_some_gpus_is_healthy(eight):
    eight.write(".", **{".dockerenv": ""})
    (eight.root / "dev/nvidia0").unlink()
    assert eight("doctor", "--json").codes == []


def test_scenario_3_the_toolkits_stub(eight, tmp_path):
    stubs = library_in(tmp_path / "cuda/lib64/stubs", "0")
    eight.settings["cuda"] = 34
    env = {"LD_LIBRARY_PATH": f"/opt/lib:{stubs}/:{STANDINS}"}
    found = eight.cause(env)
    assert found["code"] == "stub-library"
    assert f"{stubs}/libcuda.so.1" in found["message"]
    assert found["fix"].endswith(f"export LD_LIBRARY_PATH=/opt/lib:{STANDINS}")
    assert eight("count", "--require", 1, env=env).status == 2


@pytest.mark.parametrize(
    ("folder", "version", "code", "words", "fix"),
    [
        ("lib", "590.44.01", 803, "upgraded without a reboot", "sudo reboot"),
        ("lib", "550.90.07", 803, "an old library shadows", "off the library path"),
        ("cuda/compat", "590.44.01", 804, "a compat library shadows", "off the library path"),
    ],
)
def test_scenario_4_a_driver_of_another_version(eight, tmp_path, folder, version, code, words, fix):
    library = library_in(tmp_path / folder, version)
    eight.settings["cuda"] = code
    found = eight.cause({"LD_LIBRARY_PATH": f"{library}:{STANDINS}"})
    assert found["code"] == "driver-mismatch"
    for part in ["580.65.06", "/proc/driver/nvidia/version", version, str(library), words]:
        assert part in found["message"]
    assert fix in found["fix"]


def test_scenario_5_no_fabric_manager(eight):
    eight.settings["cuda"] = 802
    found = eight.cause()
    assert found["code"] == "fabric-not-ready"
    assert "Fabric Manager 580.65.06" in found["fix"]
    counted = eight("count", "--ask", "always", "--json")
    assert (counted.status, counted.json["status"]) == (2, "broken")


@pytest.mark.parametrize("file", ["/dev/kfd", "/dev/dri/renderD128"])
def test_scenario_6_a_group_that_the_user_lacks(node, file):
    need(OBEYING_MODES, "root, to give a file away")
    node.add_amd(0xC1)
    shutil.chown(node.root / file[1:], "nobody", "video")
    (node.root / file[1:]).chmod(0o660)
    user = [*OBEYING_MODES, "--clear-groups"]
    found = node.cause(under=user)
    assert found["code"] == "device-file-denied"
    assert f"{file} (mode 660, group video); your groups are root" in found["message"]
    assert "usermod -aG video" in found["fix"]
    node.add_nvidia()
    assert node("count", under=user).out == "1\n"
    beside = node("doctor", "--json", under=user)
    assert (beside.status, beside.codes) == (0, ["device-file-denied"])


@pytest.mark.parametrize(
    ("file", "status"),
    [("nvidiactl", "no_device"), ("nvidia0", "no_device"), ("nvidia-uvm", "broken")],
)
def test_a_missing_device_file(node, file, status):
    node.add_nvidia()
    (node.root / "dev" / file).unlink()
    found = node.cause()
    assert (found["code"], found["message"]) == ("device-file-missing", f"/dev/{file} is missing.")
    assert "nvidia-modprobe" in found["fix"]
    assert node("count", "--json").json["status"] == status


def test_a_gpu_that_nouveau_holds(node):
    node.add_pci(0x41, 0x10DE, 0x2330, 0x0302, 0, "nouveau")
    assert "blacklist nouveau" in node.cause()["fix"]


def test_a_slurm_job_that_was_granted_no_gpu(node):
    node.add_nvidia()
    found = node.cause(slurm_task(SLURM_GPUS_ON_NODE="0") | barred("nvidia0"))
    assert found["code"] == "not-granted"
    assert "--gres=gpu:1" in found["fix"]


@pytest.mark.parametrize(
    ("fault", "code", "fix"),
    [("lost", "gpu-lost", "reboot"), ("hang", "gpu-unresponsive", "--gpu-reset")],
)
def test_scenario_20_one_gpu_of_eight_fails(eight, fault, code, fix):
    eight.gpus[2]["fault"] = fault
    listed = eight("list", "--json", "--deadline", 3, timeout=30)
    serials = [gpu["serial"] for gpu in eight.gpus]
    assert [gpu["serial"] for gpu in listed.json["gpus"]] == [*serials[:2], None, *serials[3:]]
    assert eight.gpus[2]["pci"] in listed.finding(code)["message"]
    assert fix in listed.finding(code)["fix"]


FORKING = """
import ctypes, os, subprocess, sys
cuda = ctypes.CDLL("libcuda.so.1")
{parent}
if os.fork() == 0:
    print("cuInit", cuda.cuInit(0), flush=True)
    subprocess.run([sys.argv[1], "doctor"])
    os._exit(0)
os.wait()
"""


def test_scenario_21_a_count_then_a_fork(eight):
    script = FORKING.format(
        parent="subprocess.run([sys.argv[1], 'count', '--require', '8'], check=True)"
    )
    said = execute(sys.executable, "-c", script, GPUSEAT, env=eight.env).out
    assert "cuInit 0" in said
    assert "Nothing is wrong" in said


def test_a_child_forked_after_cuinit_is_told(eight):
    said = execute(
        sys.executable, "-c", FORKING.format(parent="cuda.cuInit(0)"), GPUSEAT, env=eight.env
    ).out
    assert "cuInit 3" in said
    assert "forked-after-init" in said
    assert "'spawn'" in said


def test_scenario_23_a_library_prints_on_standard_output(eight):
    eight.settings.update(cuda="chatter", nvml="chatter")
    said = eight("doctor", "--json")
    assert (said.json["runtimes"]["cuda"]["count"], said.json["gpus"][7]["serial"]) == (
        8,
        eight.gpus[7]["serial"],
    )


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.parametrize(
    ("fault", "code"), [("hang", "runtime-hung"), ("crash", "runtime-crashed")]
)
def test_a_dead_runtime_is_a_finding_and_leaves_no_process(eight, fault, code):
    eight.settings["cuda"] = fault
    said = eight("doctor", "--json", "--deadline", 2, timeout=30)
    assert (said.status, said.codes) == (1, [code])
    assert ("grandchild" in dict(eight.started())) == (fault == "hang")
    assert not any(is_running(pid) for _, pid in eight.started())


def test_a_wrong_prediction_is_a_finding(eight):
    eight.gpus[0]["fault"] = "unsupported"
    assert "shows 7 GPUs" in eight("doctor", "--json").finding("prediction-differs")["message"]


@pytest.mark.parametrize("mask", [None, "", "0,0"])
def test_count_list_and_run_give_the_same_cause(node, mask):
    env = {} if mask is None else {"CUDA_VISIBLE_DEVICES": mask}
    if mask is not None:
        node.add_nvidia()
    message = node.cause(env)["message"]
    for command in [["count"], ["list"], ["run", "true"], ["plan", "-n", 1]]:
        assert message in node(*command, env=env).err.splitlines()[0]


@pytest.mark.parametrize(
    ("flags", "status", "code"),
    [
        (["--require", 9], 1, "too-few-gpus"),
        (["--require", 1, "--runtime-version", "14.0"], 1, "driver-too-old"),
        (["--runtime-version", "13.2"], 0, "driver-too-old"),
        (["--require", 8, "--runtime-version", "12.8"], 0, None),
    ],
)
def test_requirements(eight, flags, status, code):
    counted = eight("count", "--json", *flags)
    assert (counted.status, counted.codes, counted.json["source"]) == (
        status,
        [code] if code else [],
        "asked",
    )


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ("cuda:802", "fabric-not-ready"),
        ("cuda:35", "driver-too-old"),
        ("hip:35", "driver-too-old"),
        ("cuda:cudaErrorNoDevice", "no-device"),
        ("level_zero:0x78000001", "no-device"),
    ],
)
def test_one_vocabulary_for_native_errors(error, code):
    said = gpuseat("doctor", "--explain", error, "--json")
    assert (said.status, said.codes) == (0, [code])
    assert said.finding(code)["fix"]


def test_the_docs_list_exactly_the_codes_in_the_source():
    sources = [
        path for folder in ["src", "cli", "include"] for path in (SOURCE / folder).rglob("*.[ch]pp")
    ]
    one_word_codes = "seated|unseated|watchdog|mpmd|success|unsupported|waiting|leased|interrupted"
    words = {
        word
        for path in sources
        for word in re.findall(rf'"([a-z]+(?:-[a-z]+)+|{one_word_codes})"', path.read_text())
    }
    no_codes = {
        "round-robin",
        "eight-gpu",
        "flux-shell",
        "flux-broker",
        "cores-per-task",
        "cpu-affinity",
        "gpu-affinity",
        "per-resource",
        "per-task",
        "no-library",
        "pe-list",
        "gpuseat-helper",
        "gpuseat-lease",
        "gpuseat-mps",
        "gpuseat-observe",
        "nvidia-container-runtime-hook",
        "nvidia-container-toolkit",
        "nvidia-cuda-mps-control",
        "topo-file",
        "nccl-tests",
        "map-by",
        "gpus-per-proc",
        "nvidia-fabricmanager",
        "gpuseat-allreduce",
        "gpuseat-idle",
        "nvidia-smi",
        "amd-smi",
        "rocm-smi",
        "xpu-smi",
        "weak-updates",
        "update-initramfs",
        "wait-event",
        "cupy-rocm",
        "tensorflow-rocm",
        "onnxruntime-migraphx",
    }
    rows = re.findall(
        r"^\| `([a-z-]+)` \| \S.+ \| \S.+ \|$",
        (SOURCE / "docs/findings.md").read_text(),
        re.MULTILINE,
    )
    assert sorted(rows) == sorted(words - no_codes)
