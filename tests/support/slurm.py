"""This module runs a real Slurm on a simulated node, and keeps it up for many launches."""

import contextlib
import os
import re
from pathlib import Path

from .launch import TESTBED, shell_under, with_slurm
from .program import BASE_ENV, BUILD, GPUSEAT, PROBE, SANITIZE, SOURCE, Result, compile_with, need

# WAIT_NOTICE matches the lines that srun prints when the node is still finishing the previous job.
WAIT_NOTICE = re.compile(
    r"^srun: job \d+ (queued and waiting for|has been allocated) resources\n", re.MULTILINE
)


def installed_elsewhere(name):
    """Returns the folder where tests/testbed/fetch-launchers installed the launcher `name`."""
    folder = Path(os.environ.get("GPUSEAT_TEST_LAUNCHERS", TESTBED / "../../build/launchers"))
    need((folder / name).is_dir(), f"{name}, from tests/testbed/fetch-launchers")
    return (folder / name).resolve()


def plugin_for(folder, *, newer):
    """Returns the Slurm plugin, built for the system's Slurm or for the `newer` release."""
    if not newer and not SANITIZE:
        plugin = BUILD / "lib/gpuseat/spank_gpuseat.so"
        return need(plugin.exists() and plugin, "Slurm's header")
    headers = installed_elsewhere("slurm") / "usr/include" if newer else "/usr/include"
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{headers}", "-o", folder / "spank_gpuseat.so"]
    compile_with("c++", *flags, SOURCE / "plugins/spank_gpuseat.cpp")
    return folder / "spank_gpuseat.so"


@contextlib.contextmanager
def slurm_on(node, *, newer=False, cgroups=False, **shape):
    """Starts Slurm on `node`, and yields a function that runs a shell command in that cluster.

    The command has gpuseat and the test program `probe` on its PATH.
    """
    script = with_slurm()[0]
    if cgroups:
        need(os.access("/sys/fs/cgroup/devices/tasks", os.W_OK), "a writable device cgroup (v1)")
        script = TESTBED / "with-device-cgroup.sh"
    env = BASE_ENV | node.env | node.for_slurm(**shape)
    env["PATH"] = f"{GPUSEAT.parent}:{PROBE.parent}:{env['PATH']}"
    if newer:
        env["SLURM_ROOT"] = str(installed_elsewhere("slurm"))
    with shell_under(script, env) as run:

        def launch(line):
            done = run(line)
            return Result(done.status, done.out, WAIT_NOTICE.sub("", done.err))

        yield launch
