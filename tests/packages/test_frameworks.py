"""These tests run `gpuseat doctor` on real framework wheels from the package index."""

import sys
import tempfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path

import pytest
from support.node import Node
from support.program import BUILD, SOURCE, compile_with, execute
from support.programs import Python

WANTED = [
    "*.dist-info/METADATA",
    "*/__init__.py",
    "*/version.py",
    "*/build_*info.py",
    "*/_wheel.json",
    "*/libtorch_cuda.so",
    "*/libtensorflow_cc.so.2",
    "*_providers_cuda.so",
    "*/api/runtime.*.so",
]


def doctor(tmp_path, *words, env=None, driver=13000, capability=90):
    node = Node(Path(tempfile.mkdtemp(dir=tmp_path), "node"))
    node.settings["cuda_version"] = driver
    node.add_nvidia(capability=capability)
    program = SOURCE / "build/release/bin/gpuseat"
    assert (BUILD / "standins").is_dir()
    return execute(program, "doctor", "--json", *words, env=node.env | (env or {}))


@pytest.mark.parametrize(
    ("wheels", "runtime", "target", "faults"),
    [
        ("torch==2.16.0", "13.2", "sm_120", [[], ["driver-too-old"], ["no-kernel-image"]]),
        ("torch==2.8.0 --platform=manylinux_2_28_aarch64", None, None, [["cpu-only-build"]] * 3),
        ("jax==0.10.2 jax-cuda12-plugin==0.10.2", "12.x", None, [[], [], []]),
        ("tensorflow==2.22.1", "12.x", "sm_80", [[], [], []]),
        ("cupy-cuda12x==14.3.0", "12.x", None, [[], [], []]),
        ("cupy-rocm-5-0==13.3.0", "5.x", None, [["wrong-vendor-build"]] * 3),
        (
            "onnxruntime-gpu==1.32.0",
            "13.0",
            "sm_90a",
            [[], ["driver-too-old"], ["no-kernel-image"]],
        ),
    ],
)
def test_a_wheels_files(tmp_path, wheels, runtime, target, faults):
    python = Python(tmp_path / "env")
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", tmp_path]
    compile_with(*download, "--python-version=3.11", "--only-binary=:all:", *wheels.split())
    for wheel in tmp_path.glob("*.whl"):
        with zipfile.ZipFile(wheel) as files:
            names = [
                name for name in files.namelist() if any(fnmatch(name, each) for each in WANTED)
            ]
            files.extractall(python.packages, names)
        wheel.unlink()
    env = {"VIRTUAL_ENV": str(python.folder)}
    nodes = [{}, {"driver": 12080}, {"capability": 70}]
    said = [doctor(tmp_path, env=env, **node) for node in nodes]
    for library in python.packages.rglob("lib*.so*"):
        library.unlink()
    (build,) = said[0].json["builds"]
    assert (
        build["runtime_version"].startswith(runtime.rstrip("x")) if runtime else not build["vendor"]
    )
    assert target in build["targets"] if target else build["targets"] == []
    assert [each.faults for each in said] == faults


def test_the_fix_for_an_installed_framework_works(tmp_path):
    compile_with(sys.executable, "-m", "venv", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    compile_with(python, "-m", "pip", "install", "-q", "onnxruntime")
    fix = doctor(tmp_path, python).finding("cpu-only-build")["fix"]
    # Run the suggested fix without its [cuda,cudnn] extras, which would download gigabytes.
    compile_with("sh", "-ec", fix.replace("[cuda,cudnn]", ""))
    said = doctor(tmp_path, python)
    assert said.json["builds"][0]["vendor"] == "nvidia"
    assert set(said.codes) <= {"library-missing"}
