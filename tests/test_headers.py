"""These tests compare gpuseat's own declarations of vendor APIs with the installed headers."""

import os
import re
from pathlib import Path

import pytest
from support.program import SOURCE, compile_with, need

FOLDERS = [
    *filter(None, os.environ.get("GPUSEAT_TEST_INCLUDE", "").split(":")),
    *SOURCE.glob("build/launchers/nvml/targets/*/include"),
    "/usr/local/cuda/include",
    "/opt/rocm/include",
    "/usr/include",
]


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("cuda", "cuda.h"),
        ("nvml", "nvml.h"),
        ("nccl", "nccl.h"),
        ("hip", "hip/hip_runtime_api.h"),
        ("level_zero", "level_zero/zes_api.h"),
    ],
)
def test_declarations_match(name, header):
    need(any(Path(folder, header).exists() for folder in FOLDERS), header)
    check = SOURCE / f"tests/headers/{name}.cpp"
    (ours,) = (SOURCE / "src").rglob(f"{name}_api.hpp")
    for function in re.findall(r'> \w+\{\s*"(\w+)"\}', ours.read_text()):
        assert re.search(rf"\b{function}\b", check.read_text()), f"{function} is not checked"
    flags = [f"-idirafter{folder}" for folder in FOLDERS]
    compile_with(
        "c++",
        "-std=c++20",
        "-fsyntax-only",
        f"-I{SOURCE}/src",
        f"-I{SOURCE}/include",
        *flags,
        check,
    )
