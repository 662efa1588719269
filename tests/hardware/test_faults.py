"""These tests create GPU faults without root privileges, in a private mount namespace."""

import glob
import os
import shutil
import sys

import pytest
from support.program import BASE_ENV, GPUSEAT, execute, need

USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
# STAGE rebuilds /dev from bind mounts of the real device files, and applies a fault to it. It then
# runs the program without the namespace's capabilities.
STAGE = """
mount -t tmpfs none /mnt
for file in /dev/null /dev/urandom /dev/nvidia*; do
  [ -c $file ] && touch /mnt/${{file#/dev/}} && mount --bind $file /mnt/${{file#/dev/}}
done
mount --rbind /mnt /dev
hide() {{ for file; do umount $file /mnt/${{file#/dev/}}; rm $file; done; }}
lock() {{ for file; do hide $file; touch $file; chmod 0 $file; done; }}
{fault}
exec setpriv --bounding-set=-all "$@"
"""
FORKED = """
import ctypes, os, sys
cuda = ctypes.CDLL("libcuda.so.1")
assert cuda.cuInit(0) == 0
if os.fork() == 0:
    assert cuda.cuInit(0) == 3
    os._exit(os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]))
os.wait()
"""


@pytest.fixture(scope="module")
def program():
    """Yields a copy of gpuseat at a path that an unprivileged user can access."""
    copy = f"/tmp/gpuseat-{os.getpid()}"
    shutil.copy(GPUSEAT, copy)
    yield copy
    os.remove(copy)


def staged(fault, *command, env=None):
    need(execute(*USER, "unshare", "-Urm", "true").status == 0, "user namespaces")
    return execute(
        *USER,
        "unshare",
        "-Urm",
        "sh",
        "-c",
        STAGE.format(fault=fault),
        "sh",
        *command,
        env=env,
        cwd="/",
    )


def test_the_stage_itself_is_healthy(program):
    said = staged("", program, "doctor", "--json")
    assert (said.status, said.codes) == (0, []), said.out


@pytest.mark.parametrize(
    ("fault", "code", "named"),
    [
        ("hide /dev/nvidia*", "device-file-missing", "/dev/nvidiactl"),
        ("hide /dev/nvidiactl", "device-file-missing", "/dev/nvidiactl is missing"),
        ("hide /dev/nvidia[0-9]*", "device-file-missing", "/dev/nvidia"),
        ("lock /dev/nvidia[0-9]*", "device-file-denied", "mode 000"),
        ("hide /dev/nvidia-uvm", "device-file-missing", "/dev/nvidia-uvm is missing"),
    ],
)
def test_a_device_file_fault(program, fault, code, named):
    said = staged(fault, program, "doctor", "--json")
    assert (said.status, said.codes) == (1, [code]), said.out
    assert named in said.finding(code)["message"]
    assert staged(fault, program, "count", "--require", 1).status in (1, 2)


def test_the_toolkits_stub(program):
    (stub, *_) = need(glob.glob("/usr/local/cuda/lib64/stubs/libcuda.so"), "the CUDA toolkit")
    fault = f"mkdir /mnt/stubs; ln -s {stub} /mnt/stubs/libcuda.so.1"
    env = {"LD_LIBRARY_PATH": "/mnt/stubs:" + BASE_ENV.get("LD_LIBRARY_PATH", "")}
    said = staged(fault, program, "doctor", "--json", env=env)
    assert (said.status, said.codes) == (1, ["stub-library"]), said.out
    assert "Take /mnt/stubs off" in said.finding("stub-library")["fix"]
    assert staged(fault, program, "count", "--require", 1, env=env).status == 2


def test_a_child_forked_after_cuinit(program):
    python = shutil.which("python3", path="/usr/bin") or sys.executable
    assert staged("", python, "-c", FORKED, program, "doctor", "--json").codes == [
        "forked-after-init"
    ]
