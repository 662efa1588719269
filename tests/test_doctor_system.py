"""These tests run `gpuseat doctor` on faults of the kernel module, the container and the GPU."""

import os
import shutil
import stat

import pytest
from support.leases import Jobs
from support.node import barred
from support.program import OBEYING_MODES, STANDINS, gpuseat, need

DEBIAN = ("6.1.0-28-amd64", "6.1.0-27-amd64", "updates/dkms/nvidia-current.ko", "linux-headers")
RED_HAT = ("5.14.0-503.el9.x86_64", "5.14.0-427.el9.x86_64", "extra/nvidia.ko.xz", "kernel-devel")
SECURE_BOOT = "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


@pytest.fixture(params=[DEBIAN, RED_HAT], ids=["debian", "red-hat"])
def layout(request):
    return request.param


def install_module(node, layout, *, built_for=0, model=0x2330):
    node.add_pci(0x41, 0x10DE, model, 0x0302, 0)
    node.write("proc/sys/kernel", osrelease=layout[0])
    node.write(f"lib/modules/{layout[0]}", **{"modules.dep": "kernel/drivers/video/nvidiafb.ko:"})
    node.write(f"lib/modules/{layout[built_for]}", **{"modules.dep": f"{layout[2]}: kernel/drm.ko"})
    node.write(
        "etc/modprobe.d",
        **{"nvidia.conf": "install nvidia modprobe -i nvidia-current\nblacklist nvidiafb"},
    )


def test_scenario_56_built_for_the_last_kernel(node, layout):
    install_module(node, layout, built_for=1)
    found = node.cause()
    assert f"built for kernel {layout[1]}, but not for the running {layout[0]}" in found["message"]
    assert f"{layout[3]}-{layout[0]} && sudo dkms autoinstall" in found["fix"]


@pytest.mark.parametrize("on", [0, 1])
def test_scenario_56_secure_boot(node, layout, on):
    install_module(node, layout)
    node.write("sys/firmware/efi/efivars", **{SECURE_BOOT: f"\6\0\0\0{chr(on)}"})
    fix = node.cause()["fix"]
    assert ("1. Secure Boot is on" in fix, "mokutil --import" in fix) == (on, on)
    assert "To tell: sudo modprobe nvidia" in fix


@pytest.mark.parametrize(
    ("folder", "name", "text", "fix"),
    [
        ("etc/modprobe.d", "old.conf", "# why\r\nblacklist\tnvidia\r", "/etc/modprobe.d/old.conf"),
        ("usr/lib/modprobe.d", "blacklist-nvidia.conf", "alias nvidia off", "prime-select"),
        ("proc", "cmdline", "ro modprobe.blacklist=nouveau,nvidia quiet", "command line"),
    ],
)
def test_scenario_56_blacklisted(node, layout, folder, name, text, fix):
    install_module(node, layout)
    node.write(folder, **{name: text})
    found = node.cause()
    assert f"blacklisted by /{folder}/{name}" in found["message"]
    assert fix in found["fix"]


@pytest.mark.parametrize(
    ("model", "version", "branch"), [(0x102D, "535.183.01", 470), (0x1B80, "590.44.01", 580)]
)
def test_scenario_56_a_card_older_than_the_branch(node, layout, model, version, branch):
    install_module(node, layout, model=model)
    node.write(f"usr/src/nvidia-{version}", **{"dkms.conf": ""})
    found = node.cause()
    assert f"Driver {version} no longer supports" in found["message"]
    assert f"{branch} branch" in found["fix"]


def test_scenario_57_blackwell_under_the_closed_module(node):
    node.add_nvidia(model=0x2B85, fault="unstarted", listed_uuid=False)
    found = node.cause()
    assert found["code"] == "wrong-module"
    assert "needs the open kernel module" in found["message"]
    assert "nvidia-open" in found["fix"]
    node.write(
        "proc/driver/nvidia", version="NVRM version: UNIX Open Kernel Module 580.65.06 Release"
    )
    assert "RmInitAdapter" in node.cause()["fix"]
    assert "fallen" not in node("doctor").out


def test_scenario_58_an_unbound_card_that_is_off_the_bus(eight):
    eight.write(eight.add_pci(0xF1, 0x10DE, 0x2330, 0x0302, 0)[1], current_link_width=63)
    assert eight.cause()["code"] == "gpu-lost"


def test_scenario_59_error_3_in_a_fresh_process(eight):
    eight.settings["cuda"] = 3
    eight.write("proc/driver/nvidia", version="NVRM version: UNIX Open Kernel Module 580.65.06 x")
    assert "uvm_disable_hmm=1" in eight.cause()["fix"]
    assert "fork" not in eight("doctor").out
    eight.write("sys/module/nvidia_uvm/parameters", uvm_disable_hmm="Y")
    assert "uvm_disable_hmm" not in eight.cause()["fix"]


def test_scenario_59_error_999(eight):
    eight.settings["cuda"] = 999
    assert "2. " in eight.cause()["fix"]
    eight.write("sys/power/suspend_stats", success=2)
    eight.write("proc", devices="Character devices:\n195 nvidia\n510 nvidia-uvm")
    found = eight.cause()
    assert "suspended" in found["message"]
    assert "rmmod nvidia_uvm && sudo modprobe nvidia_uvm" in found["fix"]


def test_scenario_59_a_stale_major(eight):
    need(os.geteuid() == 0, "root, to make a device file")
    eight.settings["cuda"] = 999
    eight.write("proc", devices="Character devices:\n195 nvidia\n510 nvidia-uvm")
    eight.write("run", **{".containerenv": ""})
    (eight.root / "dev/nvidia-uvm").unlink()
    os.mknod(eight.root / "dev/nvidia-uvm", stat.S_IFCHR | 0o666, os.makedev(235, 0))
    found = eight.cause()
    assert "major 235" in found["message"]
    assert "nvidia-ctk cdi generate" in found["fix"]


def test_scenario_60_a_container_without_the_compute_capability(eight, tmp_path):
    eight.write(".", **{".dockerenv": ""})
    (eight.root / "dev/nvidia-uvm").unlink()
    shutil.copy(STANDINS / "libnvidia-ml.so.1", tmp_path)
    (tmp_path / "libcuda.so.1").write_text("")
    env = {"LD_LIBRARY_PATH": str(tmp_path), "NVIDIA_DRIVER_CAPABILITIES": "utility"}
    assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility" in eight.cause(env)["fix"]
    assert "--gpus all" not in eight("doctor", env=env).out


def test_scenario_60_a_pod_without_the_runtime_class(eight):
    shutil.rmtree(eight.root / "dev")
    env = {"KUBERNETES_SERVICE_HOST": "x", "NVIDIA_VISIBLE_DEVICES": eight.gpus[0]["uuid"]}
    fix = eight.cause(env)["fix"]
    assert "runtimeClassName: nvidia" in fix
    assert "resources.limits" not in fix


def test_scenario_60_a_cgroup_that_was_reset(node):
    node.add_nvidia()
    node.write(".", **{".dockerenv": ""})
    fix = node.cause(barred("nvidiactl", "nvidia0", "nvidia-uvm"))["fix"]
    assert all(part in fix for part in ["has been reset", "Restart the container", "CDI"])
    assert "--gpus all" not in fix


def test_scenario_61_a_security_module(node):
    node.add_nvidia()
    (node.root / "dev/nvidiactl").chmod(0o666)
    found = node.cause(barred() | {"STANDIN_LABELLED": "nvidiactl"})
    assert found["code"] == "security-module"
    assert "SELinux" in found["fix"]
    assert "chmod" not in found["fix"]


@pytest.fixture
def wsl(node):
    node.write("dev", dxg="")
    node.write("usr/lib/wsl/lib", **{"libcuda.so.1": ""})
    uuid = "GPU-0ac0ffee-1111-2222-3333-444455556660"
    node.records.append(
        {"kind": "fileless", "needs": "/dev/dxg", "pci": "0000:01:00.0", "uuid": uuid}
    )
    return node


def test_scenario_62_wsl_loads_a_linux_library(wsl):
    assert wsl("count").out == "1\n"
    wsl.settings["cuda"] = 100
    found = wsl.cause()
    assert f"{STANDINS}/libcuda.so.1 was loaded" in found["message"]
    assert "LD_LIBRARY_PATH=/usr/lib/wsl/lib" in found["fix"]


@pytest.mark.parametrize("control", ["nvgpu/igpu0/ctrl", "nvhost-ctrl-gpu"])
def test_scenario_63_jetson(node, control):
    node.write("dev/nvgpu/igpu0")
    node.write("dev", nvmap="", **{control: ""})
    uuid = "GPU-0ac0ffee-1111-2222-3333-444455556660"
    node.records.append(
        {"kind": "fileless", "needs": "/dev/nvmap", "pci": "0000:00:00.0", "uuid": uuid}
    )
    said = node("doctor", "--json")
    assert (said.status, said.codes, len(said.gpus), node("count").out) == (0, [], 1, "1\n")
    assert node("run", "--bind", "none", "env").env["CUDA_VISIBLE_DEVICES"] == "0"
    need(OBEYING_MODES, "root, to give a file away")
    shutil.chown(node.root / "dev/nvmap", "nobody", "video")
    (node.root / "dev/nvmap").chmod(0o660)
    assert "usermod -aG video" in node.cause(under=[*OBEYING_MODES, "--clear-groups"])["fix"]


@pytest.mark.parametrize(
    ("fault", "code", "words", "fix"),
    [
        ({"ecc": 3}, "memory-error", "3 uncorrectable ECC errors", "--gpu-reset"),
        ({"remap_pending": 1}, "memory-error", "remap pending", "--gpu-reset"),
        ({"remap_failed": 1}, "memory-error", "remap that failed", "replaced"),
        ({"recovery": 2}, "recovery-needed", "reboot", "reboot"),
        ({"clock_reasons": 0x48, "mhz": 345}, "gpu-throttled", "heat, to 345 of 1980", "fan"),
        ({"clock_reasons": 0x88}, "gpu-throttled", "power brake", "power cables"),
        ({"milliwatts": 350_000}, "power-limited", "350 W", "-pl 700"),
        ({"replays": 90_000}, "link-errors", "90000", "reseat"),
    ],
)
def test_scenario_64_a_cards_health(eight, fault, code, words, fix):
    eight.gpus[0].update(old_ecc=7, replays=1, clock_reasons=0x5)
    eight.gpus[5].update(fault)
    said = eight("doctor", "--json")
    assert said.codes == [code]
    assert eight.gpus[5]["serial"] in said.finding(code)["message"]
    assert words in said.finding(code)["message"]
    assert fix in said.finding(code)["fix"]


def test_scenario_64_an_amd_card(node):
    node.add_amd(0xC1, partitions=2)
    card = node.gpus[0]["folder"]
    node.write(f"{card}/ras", umc_err_count="ue: 0\nce: 12", gpu_vram_bad_pages="0x01 : 0x1000 : R")
    node.write(f"{card}/hwmon/hwmon3", power1_cap=500_000_000, power1_cap_default=500_000_000)
    assert node("doctor", "--json").codes == []
    node.write(f"{card}/ras", umc_err_count="ue: 2\nce: 12")
    node.write(f"{card}/hwmon/hwmon3", power1_cap=300_000_000)
    said = node("doctor", "--json")
    assert said.codes == ["memory-error", "power-limited"]
    assert "692201000" in said.finding("memory-error")["message"]


def test_a_lease_passes_over_a_card_with_bad_memory(node):
    node.add_nvidias(2).gpus[0]["ecc"] = 1
    with Jobs(node) as jobs:
        assert jobs.hold()[1] == "1"
        assert not jobs.is_free()


def test_scenario_65_a_translating_iommu(node):
    node.add_nvidias(2)
    for kind, codes in [("identity", []), ("DMA-FQ", ["iommu-translating"])]:
        for number, gpu in enumerate(node.gpus):
            node.write(f"sys/kernel/iommu_groups/{number}", type=kind)
            if kind == "identity":
                node.link(f"{gpu['folder']}/iommu_group", f"sys/kernel/iommu_groups/{number}")
        assert node("doctor", "--json").codes == codes
    assert "iommu=pt" in node("doctor").out
    node.add_nvlinks(0, 1, 4)
    assert node("doctor", "--json").codes == []


def test_scenario_65_no_imex_channel(eight):
    eight.settings["cuda"] = 800
    assert "/dev/nvidia-caps-imex-channels/channel0" in eight.cause()["fix"]


def test_scenario_65_a_guest_without_switches(eight):
    eight.settings["cuda"] = 802
    eight.write("proc", cpuinfo="flags\t: fpu hypervisor avx")
    assert "belongs on the host" in eight.cause()["message"]
    eight.add_pci(0xF5, 0x10DE, 0x22A3, 0x0680, 0)
    assert "systemctl restart nvidia-fabricmanager" in eight.cause()["fix"]


@pytest.mark.parametrize("code", [1, 3, 35, 46, 100, 101, 304, 800, 801, 802, 999])
def test_doctor_never_advises_itself(eight, code):
    eight.settings["cuda"] = code
    assert "gpuseat doctor" not in eight("doctor").out


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ("cuda:711", "too-many-peers"),
        ("cuda:800", "not-permitted"),
        ("hip:98", "no-kernel-image"),
        ("cuda:cudaErrorNoKernelImageForDevice", "no-kernel-image"),
        ("cuda:cudaErrorDevicesUnavailable", "device-unavailable"),
    ],
)
def test_more_native_errors(error, code):
    assert gpuseat("doctor", "--explain", error, "--json").codes == [code]
