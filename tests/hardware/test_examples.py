"""These tests run the examples, and compare the Python package with other GPU libraries."""

import shutil
import sys

import pytest
from support.program import BUILD, SOURCE, compile_with, execute, need

COUNTS = """
import gpuseat, os
ours = gpuseat.device_count()
if ours and os.fork() == 0:
    import torch
    os._exit(int(torch.ones(8, device="cuda").sum().item() != 8))
assert not ours or os.wait()[1] == 0
import torch
try:
    from cuda.core import Device
    core = len(Device.get_all_devices())
except Exception as error:
    assert "NO_DEVICE" in str(error), error
    core = 0
print(int(ours), core, torch._C._cuda_getDeviceCount())
"""


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    need(shutil.which("nvcc"), "nvcc")
    folder = tmp_path_factory.mktemp("examples")
    compile_with("cmake", "--install", BUILD, "--prefix", folder / "prefix")
    compile_with(
        "cmake",
        "-S",
        SOURCE / "examples",
        "-B",
        folder,
        f"-DCMAKE_PREFIX_PATH={folder}/prefix",
        "-DCMAKE_CUDA_ARCHITECTURES=native",
    )
    compile_with("cmake", "--build", folder, "--parallel")
    return folder


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """Builds the Python package, and returns the variables under which Python can import it.

    The package's build tools must already be installed.
    """
    folder = tmp_path_factory.mktemp("package")
    compile_with(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-build-isolation",
        "--no-deps",
        "--target",
        folder,
        SOURCE,
    )
    return {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize("name", ["split_work", "startup_cuda", "peer_copy"])
def test_an_example_checks_its_result_and_honours_the_mask(examples, cards, name):
    done = execute(examples / name)
    if name == "peer_copy" and len(cards) < 2:
        assert "2 GPUs are required, but CUDA shows 1" in done.err
    else:
        assert (done.status, done.out[:3]) == (0, "ok:"), done.err
    assert "hides every GPU" in execute(examples / name, env={"CUDA_VISIBLE_DEVICES": ""}).err


def test_gradient_averaging(examples, cards):
    done = execute("mpiexec", "-n", len(cards), examples / "average_gradients")
    assert sorted(line.split()[-1] for line in done.out.splitlines()) == sorted(
        card["serial"] for card in cards
    ), done.err
    assert (
        "would share"
        in execute("mpiexec", "-n", len(cards) + 1, examples / "average_gradients").err
    )


def test_pytorch_under_torchrun(package, cards):
    torchrun = [need(shutil.which("torchrun"), "PyTorch"), "--nproc-per-node"]
    done = execute(*torchrun, len(cards), SOURCE / "examples/train.py", env=package)
    assert done.out.count("ok: rank") == len(cards), done.err
    assert (
        "would share"
        in execute(*torchrun, len(cards) + 1, SOURCE / "examples/train.py", env=package).err
    )


@pytest.mark.parametrize("mask", [None, "", "0,99", "99,0", "0-3", "uuid"])
def test_the_count_equals_cuda_cores_and_pytorchs_and_a_fork_works(package, cards, mask):
    env = (
        {}
        if mask is None
        else {"CUDA_VISIBLE_DEVICES": mask.replace("uuid", cards[0]["uuid"][:12])}
    )
    done = execute(sys.executable, "-c", COUNTS, env=package | env)
    expected = {None: len(cards), "": 0, "99,0": 0}.get(mask, 1)
    assert done.out.split() == [str(expected)] * 3, done.err
