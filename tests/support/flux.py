"""This module starts jobs under Flux on a simulated node.

Flux is in no package registry, so there are two kinds of cluster. real_flux() needs `flux` on PATH.
replayed_flux() repeats the launches that tests/testbed/capture-flux has saved from a real one.
"""

import contextlib
import os
import re
import shlex
import shutil
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

from .launch import TESTBED, program, shell_under
from .node import shaped
from .program import BASE_ENV, BUILD, DATA, GPUSEAT, PROBE, SOURCE, Result, execute, need

CAPTURES = DATA / "flux-launches.jsonl"
PLUGIN = BUILD / "lib/gpuseat/gpuseat.lua"
REPLAY = SOURCE / "tests/standins/flux"
PATH = f"{GPUSEAT.parent}:{PROBE.parent}:{BASE_ENV['PATH']}"


def falling_node(root):
    """Returns the node of the captures: four NUMA nodes of four cores, with GPU 0 near the last."""
    return shaped(root, [3, 2, 1, 0], cores=4)


def mpibind_folder():
    """Returns the folder of mpibind's file mpibind-flux.lua, which GPUSEAT_TEST_MPIBIND names."""
    return need(os.environ.get("GPUSEAT_TEST_MPIBIND"), "mpibind")


def hwloc_with_gpus(node):
    """Returns hwloc's variables for `node`, with its GPUs as hwloc describes them."""
    env = node.for_hwloc()
    tree = ET.parse(env["HWLOC_XMLFILE"])
    packages = tree.findall(".//object[@type='Package']")
    for number, gpu in enumerate(node.gpus):
        package = packages[int((node.root / gpu["folder"] / "numa_node").read_text())]
        bus = gpu["pci"][5:7]
        bridge = ET.SubElement(
            package,
            "object",
            type="Bridge",
            bridge_type="0-1",
            depth="0",
            bridge_pci=f"0000:[{bus}-{bus}]",
        )
        identity = "0302 [10de:2330] [10de:0000] a1"
        card = ET.SubElement(
            bridge, "object", type="PCIDev", pci_busid=gpu["pci"], pci_type=identity
        )
        device = ET.SubElement(
            card, "object", type="OSDev", name=f"nvml{number}", subtype="NVML", osdev_type="1"
        )
        for name, value in {
            "Backend": "NVML",
            "GPUVendor": "NVIDIA",
            "GPUModel": gpu["name"],
            "NVIDIAUUID": gpu["uuid"],
        }.items():
            ET.SubElement(device, "info", name=name, value=value)
    header = '<?xml version="1.0"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
    Path(env["HWLOC_XMLFILE"]).write_text(header + ET.tostring(tree.getroot(), "unicode"))
    return env | {"FLUX_HWLOC_XMLFILE": env["HWLOC_XMLFILE"]}


class Flux:
    """A Flux runs `flux run` through `shell`, and keeps its own files in `folder`."""

    def __init__(self, node, folder, shell, mpibind):
        self.node, self.folder, self.shell, self.mpibind = node, folder, shell, mpibind

    def __call__(self, flags, command, *, plugin=None, option=None, env=None):
        """Runs the shell words `command` with the `flags` of `flux run`, and returns the Result.

        If `plugin` is not None, the plugin is loaded after that line of Lua. `option` is the value
        of `-o gpuseat`. Flux's own warnings, which start with a time, are left out of the result.
        """
        folders = [self.mpibind()] if "mpibind" in flags else []
        if plugin is not None:
            folders.append(tempfile.mkdtemp(dir=self.folder))
            initrc = f'{plugin}\nsource_if_exists "{PLUGIN}"\n'
            Path(folders[-1], "gpuseat.lua").write_text(initrc)
        env = (env or {}) | {"FLUX_SHELL_RC_PATH": ":".join(folders)}
        words = [f"--env={name}={value}" for name, value in env.items()]
        words += ["-o", f"gpuseat={option}"] * (option is not None)
        done = self.shell(f"flux run {flags} {shlex.join(words)} {command}")
        return Result(done.status, done.out, re.sub(r".*flux-shell.* WARN: .*\n", "", done.err))


@contextlib.contextmanager
def real_flux(node, folder):
    need(shutil.which("flux"), "flux")
    env = BASE_ENV | node.env | node.pretend_cpus() | hwloc_with_gpus(node)
    env |= {"NGPUS": str(len(node.gpus)), "PATH": PATH, "LANG": "C.UTF-8"}
    with shell_under(TESTBED / "with-flux.sh", env) as shell:
        yield Flux(node, folder, shell, mpibind_folder)


@contextlib.contextmanager
def replayed_flux(node, folder):
    program("lua5.1")

    def shell(line):
        env = node.env | node.pretend_cpus() | {"PATH": f"{REPLAY}:{PATH}"}
        return execute("sh", "-c", line, env=env)

    yield Flux(node, folder, shell, lambda: "/")
