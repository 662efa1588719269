"""Each test simulates the node of a public bug report, and checks `gpuseat doctor` on it."""

import pytest
from support.node import KFD_NODES
from support.programs import Python


def test_pytorch_134929_a_library_on_the_path_shadows_the_wheels(node, tmp_path):
    node.add_nvidia()
    python = Python(tmp_path / "venv")
    python.add_torch("2.4.0+cu124", cuda="12.4", targets=["sm_90"])
    python.write("nvidia/nvjitlink/lib/libnvJitLink.so.12")
    error = (
        "libcusparse.so.12: undefined symbol: __nvJitLinkComplete_12_4, version libnvJitLink.so.12"
    )
    python.write("torch/__init__.py", f"raise ImportError({error!r})")
    node.write("conda", **{"libnvJitLink.so.12": ""})
    path = {"LD_LIBRARY_PATH": f"{node.env['LD_LIBRARY_PATH']}:{node.root}/conda"}
    found = node("doctor", "--json", python.path, env=path).finding("import-failed")
    assert f"{node.root}/conda/libnvJitLink.so.12" in found["message"]
    assert "out of LD_LIBRARY_PATH" in found["fix"]


def test_tensorflow_45200_cudnn_is_absent(node, tmp_path):
    node.add_nvidia()
    python = Python(tmp_path / "venv").add("tensorflow", "tensorflow-2.4.0")
    info = {"cuda_version": "11.0", "cudnn_version": "7", "is_cuda_build": True}
    python.write(
        "tensorflow/python/platform/build_info.py", f"build_info = dict({[*info.items()]})"
    )
    python.write(
        "tensorflow/__init__.py",
        "from types import SimpleNamespace as N\n"
        "config = N(list_physical_devices=lambda kind: [])\n"
        f"sysconfig = N(get_build_info=lambda: {info})",
    )
    found = node("doctor", "--json", python.path).finding("library-missing")
    assert "libcudnn.so.7" in found["message"]


@pytest.mark.parametrize(("empty", "fix"), [(False, "=/usr/local/nvidia/lib64:"), (True, "empty")])
def test_a_containers_libcuda_is_off_the_path_or_empty(node, empty, fix):
    """Reproduces issue 46 of compute-gpu-installation and issue 140 of libnvidia-container."""
    node.add_nvidia()
    node.write(".", **{".dockerenv": ""})
    node.write("usr/local/nvidia/lib64", **{"libcuda.so.580.65.06": "library"})
    if empty:
        (node.root / "libcuda.so.1").touch()
    said = node("doctor", "--json", env={"LD_LIBRARY_PATH": str(node.root)})
    assert fix in said.finding("library-missing")["fix"]


def test_gpu_operator_492_a_card_has_no_address(node):
    node.add_nvidia()
    lines = [f"{start:#018x} {start:#018x} {0:#018x}" for start in [0xFB000000, 0, 0]]
    node.write(node.add_pci(0x14, 0x10DE, 0x2204, 0x0300, 0)[1], resource="\n".join(lines))
    assert "Above 4G" in node("doctor", "--json").finding("gpu-unbound")["fix"]


def test_rocm_1214_no_pcie_atomics(node):
    node.add_render_node(node.add_pci(3, 0x1002, 0x67DF, 0x0300, 0, "amdgpu")[1])
    node.write(f"{KFD_NODES}/0", properties="cpu_cores_count 12\nsimd_count 0", gpu_id=0)
    assert "PCIe atomics" in node.cause()["fix"]


def test_hip_3710_rocm_under_wsl(node):
    node.write("dev", dxg="")
    node.add_pci(1, 0x1414, 0x008E, 0x0302, 0, "dxgkrnl")
    assert "libhsa-runtime64.so" in node.cause()["fix"]


def test_rocm_systems_3531_an_override_hides_the_right_code(node, tmp_path):
    node.add_amd(0xC2, target=110501)
    python = Python(tmp_path / "venv")
    python.add_torch("2.9.1+rocm7.11", hip="7.11.0", targets=["gfx1151"])
    found = node("doctor", "--json", python.path, env={"HSA_OVERRIDE_GFX_VERSION": "12.0.1"})
    assert "has code for" in found.json["findings"][0]["message"]
    assert found.json["findings"][0]["fix"].startswith("unset HSA_OVERRIDE_GFX_VERSION")
