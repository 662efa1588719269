"""This module runs the built gpuseat, and validates its JSON output against the schemas."""

import functools
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUSEAT_BUILD", SOURCE / "build/dev")).resolve()
GPUSEAT = BUILD / "bin/gpuseat"
PROBE = BUILD / "tests/probe"
STANDINS = BUILD / "standins"
DATA = SOURCE / "tests/data"
RELEASES = sorted((DATA / "releases").iterdir())
PASSED_ON = ["PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "CCACHE_DIR"]
BASE_ENV = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
SANITIZE = ["-fsanitize=address,undefined"] * ("ASAN_OPTIONS" in BASE_ENV)
# OBEYING_MODES is a command prefix that drops the capabilities that let root ignore file modes.
OBEYING_MODES = (
    ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
)


@functools.cache
def validator(command):
    jsonschema = pytest.importorskip("jsonschema")
    name = {"doctor": "list"}.get(command, command)
    schema = json.loads((SOURCE / f"schemas/{name}.json").read_text())
    # Inline the definitions of common.json, because jsonschema changed how it resolves references
    # to other files in version 4.18.
    schema = json.loads(json.dumps(schema).replace("common.json#", "#"))
    schema["$defs"] = json.loads((SOURCE / "schemas/common.json").read_text())["$defs"]
    return jsonschema.Draft202012Validator(schema)


@dataclass
class Result:
    status: int
    out: str
    err: str

    @functools.cached_property
    def json(self):
        return json.loads(self.out)

    @property
    def codes(self):
        return [finding["code"] for finding in self.json["findings"]]

    @property
    def gpus(self):
        return self.json["gpus"]

    @property
    def faults(self):
        """Returns the codes of the warnings and errors in the command's JSON output."""
        return [each["code"] for each in self.json["findings"] if each["severity"] != "note"]

    def finding(self, code):
        assert code in self.codes, self.out
        return self.json["findings"][self.codes.index(code)]

    @property
    def env(self):
        """Parses the command's output as that of `env`, and returns the variables."""
        assert self.status == 0, self.err
        return dict(line.split("=", 1) for line in self.out.splitlines() if "=" in line)

    @property
    def ranks(self):
        """Returns the JSON line that each rank of the job printed, parsed and sorted by rank."""
        assert self.status == 0, self.out + self.err
        lines = [json.loads(line) for line in self.out.splitlines() if line.startswith("{")]
        assert len({line["rank"] for line in lines}) == len(lines), "the order would be by chance"
        return sorted(lines, key=lambda line: line["rank"])


ENDLESS_INPUT, _UNUSED_WRITE_END = os.pipe()


def input_for(command):
    """Returns a standard input without data for `command`.

    MPICH 4.0's mpiexec fails, or dies of SIGPIPE, if its input ends at about the same time as its
    ranks. It therefore gets an input that never ends.
    """
    hydra = any("mpiexec.mpich" in str(word) for word in command)
    return ENDLESS_INPUT if hydra else subprocess.DEVNULL


def execute(*command, env=None, timeout=120, **options):
    options.setdefault("stdin", input_for(command))
    done = subprocess.run(
        [str(word) for word in command],
        env={**BASE_ENV, **(env or {})},
        capture_output=True,
        timeout=timeout,
        check=False,
        **options,
    )
    return Result(done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace"))


def gpuseat(*words, env=None, under=(), **options):
    result = execute(*under, GPUSEAT, *words, env=env, **options)
    if "--json" in words and words[0] not in ("run", "record"):
        failed = result.json.keys() == {"schema", "findings"}
        validator("failure" if failed else words[0]).validate(result.json)
    return result


def compile_with(*command):
    """Runs a build command, and fails the test if the command fails."""
    built = execute(*command, timeout=900)
    assert built.status == 0, built.out + built.err


def cuda_program(name, folder):
    nvcc = need(shutil.which("nvcc"), "nvcc")
    compile_with(nvcc, "-arch=native", SOURCE / f"tests/programs/{name}.cu", "-o", folder / name)
    return folder / name


def column(rows, key):
    return [row[key] for row in rows]


def need(present, what):
    if not present:
        pytest.skip(f"needs {what}")
    return present


def cpu_set(text):
    spans = [part.split("-") for part in text.split(",") if part]
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def key_paths(value, path=""):
    """Returns every key in a JSON value as a dotted path, such as "config.devices.rank"."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if not isinstance(value, dict):
        return {path}
    return {found for key, item in value.items() for found in key_paths(item, f"{path}.{key}")}
