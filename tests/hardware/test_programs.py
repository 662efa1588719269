"""These tests compare `gpuseat doctor PROGRAM` with what happens when the program runs."""

import shutil
import sys

import pytest
from support.program import GPUSEAT, SOURCE, compile_with, execute, need

WORK = {
    "torch": "import torch; print(int(torch.ones(4, device='cuda').sum()))",
    "jax": "import jax; assert jax.default_backend() == 'gpu'; print(int(jax.numpy.ones(4).sum()))",
    "cupy": "import cupy; print(int(cupy.ones(4).sum()))",
}


def doctor(*words):
    return execute(GPUSEAT, "doctor", "--json", *words)


@pytest.mark.parametrize(
    "flag",
    [
        "-arch=native",
        "-gencode=arch=compute_75,code=sm_75",
        "-gencode=arch=compute_120,code=[sm_120,compute_120]",
        "-gencode=arch=compute_75,code=compute_75",
    ],
)
def test_a_binary(tmp_path, flag):
    app = tmp_path / "app"
    compile_with(
        need(shutil.which("nvcc"), "nvcc"), flag, SOURCE / "tests/programs/which_gpu.cu", "-o", app
    )
    assert doctor(app).faults == ["no-kernel-image"] * (execute(app).status != 0)


@pytest.mark.parametrize("framework", WORK)
def test_an_installed_framework(framework):
    said = doctor(sys.executable)
    builds = {build["kind"]: build for build in said.json.get("builds", [])}
    build = need(builds.get(framework), framework)
    blamed = [each for each in said.json["findings"] if each["evidence"] == build["path"]]
    assert (blamed == []) == (execute(sys.executable, "-c", WORK[framework]).out == "4\n")


def test_a_healthy_card_gives_no_finding():
    said = doctor()
    assert said.codes == []
    assert {check["layer"]: check["result"] for check in said.json["checks"]}["health"] == "ok"
