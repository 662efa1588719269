import sys

import pytest
from support.program import SOURCE, compile_with, execute

# The second build shows only that git has every file, so it need not be optimised.
PIP_FLAGS = [
    "--quiet",
    "--no-deps",
    "--config-settings=cmake.build-type=Debug",
    "--config-settings=cmake.define.CMAKE_CXX_FLAGS_DEBUG=-O0",
]


def fresh_venv(folder, *requirement):
    compile_with(sys.executable, "-m", "venv", "--system-site-packages", folder)
    compile_with(folder / "bin/pip", "install", *requirement)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_package_in_a_fresh_venv(tmp_path, origin):
    if origin == "wheel":
        builder = fresh_venv(tmp_path / "builder", "--quiet", "pip")
        compile_with(
            builder / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, SOURCE
        )
        scripts = fresh_venv(tmp_path / "venv", *tmp_path.glob("gpuseat-*.whl"))
    else:
        scripts = fresh_venv(tmp_path / "venv", *PIP_FLAGS, f"git+{SOURCE.as_uri()}")
    for command in [[scripts / "gpuseat"], [scripts / "python", "-m", "gpuseat"]]:
        assert (
            "4 ranks on 8 NVIDIA GPUs"
            in execute(*command, "plan", "-n", 4, "--machine", "example:eight-gpu").out
        )
    tested = execute(
        scripts / "python", "-m", "pytest", "-q", "-p", "no:cacheprovider", SOURCE / "tests/python"
    )
    assert tested.status == 0, tested.out
